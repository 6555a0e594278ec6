"""The contracts between stages: params, tables, and what a shard holds."""
