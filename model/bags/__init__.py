"""The models that read bags of words: TriFusion and its baselines."""
