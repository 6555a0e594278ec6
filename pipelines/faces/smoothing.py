"""The square to crop at one moment, from those fitted in the frames around it."""

from bisect import bisect_left
from collections.abc import Sequence

from ...schemas.sections import FaceParams
from .networks import Square

# A change of size or roll beyond this share is a cut or a true movement, not jitter.
_JITTER = 0.1


def lookahead_s(params: FaceParams) -> float:
    """How far past a frame tracking must get before its square is known."""
    return max(params.max_gap_s, params.smooth_s / 2)


def smoothed_square(
    time_s: float, times_s: Sequence[float], squares: Sequence[Square], params: FaceParams
) -> Square | None:
    """None where the gap is too long to bridge. `times_s` are those of the frames with a face.

    Size and roll are smoothed. Position is not: the crop should follow the head at once.
    """
    if not (square := _bridged(time_s, times_s, squares, params.max_gap_s)):
        return None
    reach_s = params.smooth_s / 2
    total, weighted = 0.0, 0j
    for near in range(*(bisect_left(times_s, time_s + s) for s in (-reach_s, reach_s))):
        if abs((edge := squares[near].edge) / square.edge - 1) < _JITTER:
            weight = max(reach_s - abs(times_s[near] - time_s), 0)
            total, weighted = total + weight, weighted + weight * edge
    return Square(square.centre, weighted / total) if total else square


def _bridged(
    time_s: float, times_s: Sequence[float], squares: Sequence[Square], max_gap_s: float
) -> Square | None:
    after = bisect_left(times_s, time_s)
    if after < len(times_s) and times_s[after] == time_s:
        return squares[after]
    if 0 < after < len(times_s) and (gap_s := times_s[after] - times_s[after - 1]) <= max_gap_s:
        share = (time_s - times_s[after - 1]) / gap_s
        return Square(
            *(a + share * (b - a) for a, b in zip(*squares[after - 1 : after + 1], strict=True))
        )
    # At the edge of a longer gap, or of the clip, there is half as much to go by.
    for nearest in (after - 1, after):
        if 0 <= nearest < len(times_s) and 2 * abs(times_s[nearest] - time_s) <= max_gap_s:
            return squares[nearest]
    return None
