"""One sample's crops and track, built up as its frames arrive."""

import hashlib
from collections import deque

import numpy as np

from ...schemas.errors import BadRecording
from ...schemas.quality import FaceQuality, as_fields
from ...schemas.sample import FACES, TRACK, Array, dump_npz
from ...schemas.sections import FaceParams
from ..decoding.picture import Picture
from ..store import VIDEO_DESCRIPTORS, Entry
from . import landmarks
from .sampling import Sampling
from .sheet import Sheet, track_arrays
from .smoothing import lookahead_s, smoothed_square
from .tracking import Region, Tracker


class FaceClip:
    """Holds a picture only until the frames that smooth its square have been tracked."""

    def __init__(
        self, sampling: Sampling, times_s: Array, region: Region | None, params: FaceParams
    ) -> None:
        self._sampling, self._params = sampling, params
        self._tracker = Tracker(region)
        self._times_s = times_s[sampling.tracked] - sampling.start_s
        self._rows_cropped = np.searchsorted(sampling.tracked, sampling.cropped)
        count = len(self._times_s)
        self._rows_added = 0
        self._found = np.zeros(count, bool)
        self._points = np.zeros((count, landmarks.POINT_COUNT, 3), np.float32)
        self._squares = np.zeros((count, 2), complex)
        self._waiting: deque[tuple[int, Picture]] = deque()
        self._sheet = Sheet(len(sampling.cropped), params.size)
        self._track = track_arrays(len(sampling.cropped))
        self._coded_sizes: set[tuple[int, int]] = set()
        self._deinterlaced = False

    def add(self, picture: Picture) -> None:
        """Take the next of the tracked frames."""
        row = self._rows_added
        self._rows_added += 1
        self._coded_sizes.add(picture.coded_size)
        if (mesh := self._tracker.follow(picture, self._times_s[row])) is not None:
            self._found[row] = True
            self._points[row] = points = landmarks.kept_points(mesh)
            self._squares[row] = landmarks.fit_square(points)
        if row in self._rows_cropped:
            self._waiting.append((row, picture))
        settled_s = self._times_s[row] - lookahead_s(self._params)
        while self._waiting and self._times_s[self._waiting[0][0]] < settled_s:
            self._crop(*self._waiting.popleft())

    def finish(self, *, min_found: float, shift_s: float) -> Entry:
        if not self._found.any():
            raise BadRecording("no face")
        if (share := float(self._found.mean())) < min_found:
            raise BadRecording("face missing in too many frames", f"found in {share:.0%}")
        while self._waiting:
            self._crop(*self._waiting.popleft())
        descriptors = self._descriptors()
        found = self._track["found"]
        among_found = np.cumsum(self._found)[self._rows_cropped[found]] - 1
        self._track["pose"][found] = descriptors["pose"][among_found]
        pitch_deg, yaw_deg, _ = np.abs(descriptors["pose"]).mean(axis=0).tolist()
        jpeg = self._sheet.encode(self._params.jpeg_quality)
        quality = FaceQuality(
            crops=len(found),
            video_s=self._sampling.length_s,
            face_found=share,
            face_width_px=float(np.median(np.abs(self._squares[self._found, 1]))),
            face_yaw_deg=yaw_deg,
            face_pitch_deg=pitch_deg,
            deinterlaced=self._deinterlaced,
            resolution_changed=len(self._coded_sizes) > 1,
            video_shift_s=shift_s,
            video_overrun_s=self._sampling.overrun_s,
            video_digest=hashlib.sha256(jpeg).hexdigest()[:16],
        )
        members = {
            FACES: jpeg,
            TRACK: dump_npz(self._track),
            VIDEO_DESCRIPTORS: dump_npz(descriptors),
        }
        return Entry(as_fields(quality), members)

    def _crop(self, row: int, picture: Picture) -> None:
        time_s, size = self._times_s[row], self._params.size
        crops = np.flatnonzero(self._rows_cropped == row)
        self._track["time"][crops] = time_s
        reach_s = lookahead_s(self._params)
        first, last = np.searchsorted(self._times_s, [time_s - reach_s, time_s + reach_s + 1e-9])
        near = first + np.flatnonzero(self._found[first:last])
        square = smoothed_square(time_s, self._times_s[near], self._squares[near], self._params)
        if square is None:
            return
        self._track["transform"][crops] = matrix = square.onto(size)
        self._sheet.place(crops, picture.warp(matrix, (size, size)))
        self._deinterlaced |= picture.deinterlaced
        if self._found[row]:
            self._track["found"][crops] = True
            points = self._points[row, landmarks.LANDMARKS, :2]
            self._track["landmarks"][crops] = points @ matrix[:, :2].T + matrix[:, 2]

    def _descriptors(self) -> dict[str, Array]:
        """Of every tracked frame with a face: its pose, and its points free of place and size."""
        points, squares = self._points[self._found], self._squares[self._found]

        def aligned(part: slice | list[int]) -> Array:
            return landmarks.within_squares(points[:, part], squares).reshape(len(points), -1)

        return {
            "time": self._times_s[self._found],
            "pose": landmarks.head_pose_deg(points),
            "eyes": aligned(landmarks.AROUND_EYES),
            "landmarks": aligned(landmarks.INNER_49),
        }
