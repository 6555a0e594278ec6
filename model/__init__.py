"""Shards to results: the loader, the models, the trainer and evaluation."""
