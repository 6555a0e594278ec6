"""The `shards` stage, which packs store entries into tars, and the check of its output."""
