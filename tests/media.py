"""Real media for the tests that need it. It is other people's work, so it is not in the repo."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent
REAL = Path(os.environ.get("EMOSHARD_TEST_MEDIA", CHECKOUT.parent / "shared" / "data"))

needs_real_media = pytest.mark.skipif(
    not REAL.is_dir(), reason="no real media: set EMOSHARD_TEST_MEDIA to its folder"
)
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="no ffmpeg program")
