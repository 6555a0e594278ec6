"""Looking at shards: the `report` stage and `emoshard show`."""
