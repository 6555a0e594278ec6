"""The `catalog` stage: a corpus's files to rows. No later stage asks which corpus it has."""
