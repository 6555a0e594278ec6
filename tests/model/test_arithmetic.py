"""Scores, scalers and fusion against cases worked by hand."""

import math

import numpy as np
import pytest
import torch

from emoshard.model.bags.calibration import Calibration, decimal, min_max, sd_ratio
from emoshard.model.metrics import ccc, class_scores, confusion, corpus_ccc
from emoshard.model.msfca.fusion import Fusion, JointAttention
from emoshard.schemas.train_params import MsfcaParams

X = np.array([1.0, 2, 3, 4])


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        (X, 1),
        (X[::-1], -1),
        (X + 1, 2.5 / 3.5),  # each variance is 1.25
        (2 * X, 5 / (1.25 + 5 + 6.25)),
        (np.full(4, 2.5), 0),
    ],
)
def test_ccc(predicted, expected):
    assert ccc(X, predicted) == pytest.approx(expected)
    assert ccc(np.append(X, np.nan), np.append(predicted, 99)) == pytest.approx(expected)


def test_ccc_joined_and_by_recording():
    ratings, predicted = [np.array([0.0, 1]), np.array([2.0, 3])], [np.array([1.0, 0]), X[1:3]]
    assert corpus_ccc(ratings, predicted, joined=False) == pytest.approx((-1 + 1) / 2)
    assert corpus_ccc(ratings, predicted, joined=True) == pytest.approx(2 * 1 / 2.5)


def test_class_scores():
    counts = confusion(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1]), classes=3)
    assert counts.tolist() == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    expected = {"accuracy": 3 / 4, "uar": (2 / 3 + 1) / 2, "macro_f1": (4 / 5 + 2 / 3) / 2}
    assert class_scores(counts) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scaler", "predictions", "scaled"),
    [
        (min_max, [0.1, 0.2, 0.5], [-1, -0.25, 2]),
        (sd_ratio, [0.5, 1.0], [3, 6]),  # deviations of 1.5 and 0.25
        (decimal, [-250, 30], [-0.25, 0.03]),
        (decimal, [10, 1], [0.1, 0.01]),
        (decimal, [0.004, -0.002], [0.4, -0.2]),
        (decimal, [0, 0], [0, 0]),
        (sd_ratio, [0.3, 0.3], [0.3, 0.3]),
    ],
)
def test_scalers(scaler, predictions, scaled):
    gain, offset = scaler(np.array(predictions), np.array([-1.0, 2.0]))
    assert gain * np.array(predictions) + offset == pytest.approx(scaled)


def test_calibration_delays_then_smooths_then_scales():
    calibration = Calibration(delay_s=0.2, smoothing_s=0.2, gain=2, offset=1)
    assert calibration.apply(np.array([0.0, 3, 0, 0, 0, 9])) == pytest.approx([1, 1, 3, 3, 3, 1])
    assert calibration.apply(np.array([4.0])) == pytest.approx([9])


def test_joint_attention_by_hand():
    attention = JointAttention(width=1, joint_width=2, steps=2, hidden=1)
    given = {"w_j": [[1, -1]], "w": [[0.5]], "w_c": [[1, 2]], "w_h": [[3]]}
    attention.load_state_dict({f"{k}.weight": torch.tensor(v) for k, v in given.items()})
    # Xa = [1, -2] and Xv = [0, -4], so Wja J = [1, 2] and Xa^T Wja J = [[1, 2], [-2, -4]].
    # The second step's Ha is negative before the ReLU.
    first = 3 * (0.5 + math.tanh(1 / math.sqrt(2)) + 2 * math.tanh(2 / math.sqrt(2))) + 1
    joint = torch.tensor([[[1.0, 0], [-2, -4]]])
    assert attention(joint[..., :1], joint).flatten().tolist() == pytest.approx([first, -2])


@pytest.mark.parametrize(("penalty", "power"), [("l1", 1), ("l2", 2)])
def test_fusion_follows_the_equations(penalty, power):
    params = MsfcaParams(steps=3, penalty=penalty, fusion={"hidden": 2, "penalty_weight": 0.1})
    fusion = Fusion(5, 4, 6, params).eval()
    w = {name.removesuffix(".weight"): t.numpy() for name, t in fusion.state_dict().items()}
    rng = np.random.default_rng(0)
    x = {"speech": rng.normal(size=(5, 3)), "faces": rng.normal(size=(4, 3))}
    joint, attended = np.vstack(list(x.values())), []
    for side, own in x.items():
        c = np.tanh(own.T @ w[f"{side}.w_j"] @ joint / math.sqrt(9))
        h = np.maximum(w[f"{side}.w"] @ own + w[f"{side}.w_c"] @ c.T, 0)
        attended.append(w[f"{side}.w_h"] @ h + own)
    expected = w["head.1"] @ np.vstack(attended).mean(axis=1) + w["head.1.bias"]

    scores = fusion(*(torch.tensor(own.T).float()[None] for own in x.values()))
    assert scores[0].tolist() == pytest.approx(expected, abs=1e-5)
    size = sum((np.abs(w[f"{side}.w"]) ** power).sum() for side in x)
    assert fusion.penalty().item() == pytest.approx(0.1 * size)
