"""Frames and sound to a media file, with the same bytes on every run."""

from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np

from .face import FRAME_SIZE_PX
from .portrait import Picture
from .voice import RATE_HZ, Sound

# No version strings, no CPU-specific shortcuts and no threads.
_REPEATABLE = {"flags": "+bitexact", "threads": "1"}


def write_video(
    path: Path, frames: Iterable[Picture], *, rate_hz: int, sound: Sound | None = None
) -> None:
    """Write MPEG-4 picture, and AAC sound if given, in the container that the suffix names."""
    with av.open(str(path), "w", container_options={"fflags": "+bitexact"}) as container:
        video = container.add_stream("mpeg4", rate_hz, _REPEATABLE | {"qmin": "4", "qmax": "4"})
        video.width, video.height = FRAME_SIZE_PX
        if sound is not None:
            audio = container.add_stream("aac", RATE_HZ, _REPEATABLE | {"aac_coder": "fast"})
            audio.layout = "mono"
            audio.bit_rate = 48_000
            samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = RATE_HZ, 0
            container.mux(audio.encode(samples) + audio.encode())
        for frame in frames:
            planes = np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGBA2YUV_I420), np.uint8)
            container.mux(video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(video.encode())
