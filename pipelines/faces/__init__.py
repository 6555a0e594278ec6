"""The `faces` stage: detect, track, smooth, align and crop."""
