"""Two synthetic corpora in real corpora's layouts, made offline and the same on every run.

Every face is one warped portrait and every voice a filtered buzz, with the targets planted in
both. Scores on them show that the pipeline works, and say nothing about real emotions.
"""

from .clips import write_clips
from .rated import DELAY_S, write_rated

__all__ = ["DELAY_S", "write_clips", "write_rated"]
