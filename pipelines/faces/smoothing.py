"""The square to crop at one moment, from those fitted in the frames around it."""

import numpy as np

from ...schemas.sample import Array
from ...schemas.sections import FaceParams
from .networks import Square

# A change of size or roll beyond this share is a cut or a true movement, not jitter.
_JITTER = 0.1


def lookahead_s(params: FaceParams) -> float:
    """How far past a frame tracking must get before its square is known."""
    return max(params.max_gap_s, params.smooth_s / 2)


def smoothed_square(
    time_s: float, times_s: Array, squares: Array, params: FaceParams
) -> Square | None:
    """None where the gap is too long to bridge. `times_s` are those of the frames with a face.

    Size and roll are smoothed. Position is not: the crop should follow the head at once.
    """
    if not len(times_s):
        return None
    after = int(np.searchsorted(times_s, time_s))
    if after in (0, len(times_s)) or times_s[after] == time_s:
        # With a face on one side only, there is half as much to go by.
        gap_s = 2 * abs(times_s[min(after, len(times_s) - 1)] - time_s)
    else:
        gap_s = times_s[after] - times_s[after - 1]
    if gap_s > params.max_gap_s:
        return None
    centre, edge = (complex(np.interp(time_s, times_s, part)) for part in squares.T)
    weights = np.maximum(params.smooth_s / 2 - np.abs(times_s - time_s), 0)
    weights *= np.abs(squares[:, 1] / edge - 1) < _JITTER
    if total := weights.sum():
        edge = complex(weights @ squares[:, 1] / total)
    return Square(centre, edge)
