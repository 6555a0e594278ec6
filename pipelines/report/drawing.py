"""A sample's crops and spectrogram as pictures, in OpenCV's BGR."""

from collections.abc import Mapping

import cv2
import numpy as np

from ...schemas.sample import FACES, LOGMEL, TRACK, Array, load_npy, load_npz, split_sheet

_LANDMARK_COLOUR = (120, 255, 120)
_NOT_FOUND_COLOUR = (30, 38, 179)
_SUBPIXEL_BITS = 4


def draw_crops(sample: Mapping[str, bytes], size: int, *, landmarks: bool) -> Array:
    """All the crops. Those without a face are framed in red."""
    track = load_npz(sample[TRACK])
    found = track["found"]
    sheet = np.asarray(cv2.imdecode(np.frombuffer(sample[FACES], np.uint8), cv2.IMREAD_COLOR))
    crops: Array = np.ascontiguousarray(split_sheet(sheet, size, len(found)))
    for crop, has_face, points in zip(crops, found, track["landmarks"], strict=True):
        if not has_face:
            cv2.rectangle(crop, (0, 0), (size - 1, size - 1), _NOT_FOUND_COLOUR, size // 16)
        elif landmarks:
            for centre in np.rint(points * 2**_SUBPIXEL_BITS).astype(int).tolist():
                cv2.circle(
                    crop, centre, 20, _LANDMARK_COLOUR, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS
                )
    return crops


def draw_spectrogram(sample: Mapping[str, bytes], width: int, height: int) -> Array:
    decibels = load_npy(sample[LOGMEL]).astype(np.float32)[::-1]
    brightness = np.clip((decibels - decibels.max()) / 80 + 1, 0, 1) * 255
    sized = cv2.resize(brightness, (width, height), interpolation=cv2.INTER_AREA)
    coloured: Array = cv2.applyColorMap(sized.astype(np.uint8), cv2.COLORMAP_MAGMA)
    return coloured


def evenly(crops: Array, most: int) -> Array:
    """At most this many crops, spread over the clip."""
    count = min(len(crops), most)
    chosen: Array = crops[(np.arange(count) * 2 + 1) * len(crops) // (2 * count)]
    return chosen
