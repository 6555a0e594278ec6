"""The ffmpeg program: it makes test files, and decodes them independently of emoshard."""

import subprocess

import ffmpeg
import numpy as np


def make(path, *arguments):
    """Run ffmpeg to write `path`. A string argument is split at spaces."""
    words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *words, path], check=True)
    return path


def reference_frames(path, width, height):
    stream = ffmpeg.input(str(path)).video.filter(
        "scale", width, height, flags="bilinear+accurate_rnd+full_chroma_int"
    )
    raw, _ = stream.output("pipe:", format="rawvideo", pix_fmt="rgb24", vsync="passthrough").run(
        quiet=True
    )
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3)


def reference_sound(path, channels=1):
    """16 kHz, as the mean of the channels."""
    raw, _ = (
        ffmpeg.input(str(path)).audio.output("pipe:", format="f32le", ar=16_000).run(quiet=True)
    )
    return np.frombuffer(raw, np.float32).reshape(-1, channels).mean(axis=1)
