"""Bags of words: the `codebooks` stage, and the histograms that `shards` writes with them."""
