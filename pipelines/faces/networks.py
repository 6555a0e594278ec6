"""MediaPipe's face detector and face mesh, run on LiteRT.

Only the wheel's model files are used. Importing MediaPipe itself takes seconds, and its graphs
keep state from one clip to the next. Points in the picture are complex numbers, x + iy.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from typing import Any

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from ...schemas.sample import Array
from ..decoding.picture import Picture

_DETECTOR = "face_detection/face_detection_full_range_sparse.tflite"
_MESH = "face_landmark/face_landmark.tflite"
_INPUT_PX = 192  # of both networks
_DETECTOR_GRID = 48
_MIN_DETECTION_LOGIT = 0.0
_CONTEXT = 1.5  # the mesh expects to see this many times the face's box


@dataclass(frozen=True)
class Square:
    """A square of the picture. `edge` is its top edge, and so gives both its size and its roll."""

    centre: complex
    edge: complex

    def onto(self, size: int) -> Array:
        """The 2x3 matrix that maps it onto an image of `size` x `size`."""
        turn = size / self.edge
        shift = (size - 1) / 2 * (1 + 1j) - turn * self.centre
        return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])

    def distance(self, other: "Square") -> float:
        """How far off `other` is in place, size or roll, as a share of this square's side."""
        return max(abs(other.centre - self.centre), abs(other.edge - self.edge)) / abs(self.edge)


def detect(picture: Picture, within: Square) -> list[Square]:
    """Where to look for the mesh of each face in a part of the picture, the largest first."""
    boxes, logits = _run(_DETECTOR, picture, within, low=-1)
    cells = np.flatnonzero(logits.ravel() > _MIN_DETECTION_LOGIT)
    rows, columns = np.divmod(cells, _DETECTOR_GRID)
    anchors = ((columns + 0.5) + 1j * (rows + 0.5)) / _DETECTOR_GRID - (0.5 + 0.5j)
    offset, box, right_eye, left_eye = boxes[0, cells, :8].copy().view(np.complex64).T / _INPUT_PX
    sides = _CONTEXT * np.maximum(box.real, box.imag)
    edges = sides * np.exp(1j * np.angle(left_eye - right_eye)) * within.edge
    centres = within.centre + (anchors + offset) * within.edge
    faces: list[Square] = []
    # Several cells see each face. The surest speaks for it.
    for cell in np.argsort(-logits.ravel()[cells], kind="stable"):
        if all(abs(centres[cell] - face.centre) > abs(face.edge) / 3 for face in faces):
            faces.append(Square(complex(centres[cell]), complex(edges[cell])))
    return sorted(faces, key=lambda face: -abs(face.edge))


def find_mesh(picture: Picture, within: Square) -> Array | None:
    """The 468 x 3 points of the face that fills `within`, in picture pixels, if there is one."""
    points, presence = _run(_MESH, picture, within, low=0)
    if presence.item() <= 0:
        return None
    turn = within.edge / _INPUT_PX
    corner = within.centre - turn * _INPUT_PX / 2 * (1 + 1j)
    back = [
        [turn.real, -turn.imag, 0, corner.real],
        [turn.imag, turn.real, 0, corner.imag],
        [0, 0, abs(turn), 0],
    ]
    mesh: Array = cv2.transform(points.reshape(-1, 1, 3), np.array(back))[:, 0]
    return mesh


def square_around(mesh: Array) -> Square:
    """Where to look for this face in the next frame."""
    eye_line = complex(*(mesh[263, :2] - mesh[33, :2]))
    roll = eye_line / abs(eye_line)
    level = (mesh[:, 0] + 1j * mesh[:, 1]) / roll
    low = complex(level.real.min(), level.imag.min())
    box = complex(level.real.max(), level.imag.max()) - low
    return Square((low + box / 2) * roll, _CONTEXT * max(box.real, box.imag) * roll)


def _run(model: str, picture: Picture, within: Square, *, low: int) -> list[Array]:
    """The network's outputs for a square of the picture, scaled to run from `low` to 1."""
    network, input_index, output_indices = _load(model)
    image = picture.warp(within.onto(_INPUT_PX), (_INPUT_PX, _INPUT_PX), antialias=False)
    # Straight into the network's own buffer, to which no reference may outlive this line.
    cv2.addWeighted(
        image, (1 - low) / 255, image, 0, low, network.tensor(input_index)()[0], cv2.CV_32F
    )
    network.invoke()
    return [network.get_tensor(index) for index in output_indices]


@cache
def _load(model: str) -> tuple[Any, int, list[int]]:
    path = distribution("mediapipe").locate_file(f"mediapipe/modules/{model}")
    network = Interpreter(str(path), num_threads=1)
    network.allocate_tensors()
    outputs = [output["index"] for output in network.get_output_details()]
    return network, network.get_input_details()[0]["index"], outputs
