"""23 low-level audio descriptors, after the published eGeMAPS set. See docs/bags.md."""

from .frames import HOP_S
from .tracks import NAMES, describe

__all__ = ["HOP_S", "NAMES", "describe"]
