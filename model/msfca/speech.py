"""The speech branch: a ResNet over windows of the log-mel spectrogram."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import timm
import torch
from torch import Tensor, nn

from ...schemas.sample import RATE_HZ, load_npy
from ...schemas.sections import AudioParams
from ...schemas.train_params import MsfcaParams, SpeechBranchParams
from .pretrained import check_network, load_all, starting_weights

# A fixed scale for every clip, because loudness itself carries emotion.
_CENTRE_DB, _UNIT_DB = -40.0, 20.0

# Speech runs from the first to the last frame that comes this near the loudest, and a little on.
_SPEECH_RANGE_DB, _MARGIN_S = 30.0, 0.05

# How far training strays from a clip as it is.
_SLIP_S, _TEMPO, _PITCH, _GAIN_DB, _MASKED_SHARE = 0.1, 0.15, 0.04, 3.0, 0.15


@dataclass(frozen=True)
class Spectrogram:
    decibels: Tensor  # bands x frames
    hop_s: float
    # When there is speech. Acted clips have much silence, which is not worth a network's time.
    start_s: float
    end_s: float

    @classmethod
    def decode(cls, logmel: bytes, params: AudioParams) -> Self:
        decibels, hop_s = torch.from_numpy(load_npy(logmel)).float(), params.hop_length / RATE_HZ
        power = torch.exp(decibels * (math.log(10) / 10)).sum(dim=0)
        loud_s = hop_s * torch.nonzero(power >= power.max() * 10 ** (-_SPEECH_RANGE_DB / 10))
        end_s = min(loud_s[-1].item() + _MARGIN_S, len(power) * hop_s)
        return cls(decibels, hop_s, max(loud_s[0].item() - _MARGIN_S, 0), end_s)

    def covering_windows(self, params: SpeechBranchParams) -> tuple[Tensor, Tensor]:
        """Windows that overlap by at least half and cover the speech, and their centres."""
        slack_s = max(self.end_s - self.start_s - params.window_s, _SLIP_S)
        count = 1 + math.ceil(2 * slack_s / params.window_s)
        centres_s = self._middle_s + slack_s * torch.linspace(-0.5, 0.5, count)
        windows = [
            self._cut(centre_s, params.window_s, 1, params) for centre_s in centres_s.tolist()
        ]
        return torch.stack(windows), centres_s

    def random_window(self, params: SpeechBranchParams, rng: np.random.Generator) -> Tensor:
        """One window as another speaker might have said it, with a band and a moment masked."""
        length_s = params.window_s * math.exp(rng.uniform(-_TEMPO, _TEMPO))
        reach_s = abs(self.end_s - self.start_s - length_s) / 2 + _SLIP_S
        centre_s = self._middle_s + rng.uniform(-reach_s, reach_s)
        window = self._cut(centre_s, length_s, math.exp(rng.uniform(-_PITCH, _PITCH)), params)
        window += rng.normal(0, _GAIN_DB / _UNIT_DB)
        for axis in (1, 2):
            masked = int(rng.integers(int(window.shape[axis] * _MASKED_SHARE) + 1))
            first = int(rng.integers(window.shape[axis] - masked + 1))
            window.narrow(axis, first, masked).fill_(window.mean())
        return window

    @property
    def _middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2

    def _cut(
        self, centre_s: float, length_s: float, band_share: float, params: SpeechBranchParams
    ) -> Tensor:
        """1 x bands x frames. Beyond the clip's ends, its first or last frame goes on."""
        frames = self.decibels.shape[1]
        times = (centre_s + length_s * (cell_centres(params.frames) - 0.5)) / self.hop_s + 0.5
        grid = torch.meshgrid(
            times / frames, band_share * cell_centres(params.bands), indexing="xy"
        )
        window = nn.functional.grid_sample(
            self.decibels[None, None],
            2 * torch.stack(grid, dim=-1)[None] - 1,
            padding_mode="border",
            align_corners=False,
        )
        return (window[0] - _CENTRE_DB) / _UNIT_DB


class SpeechEncoder(nn.Module):
    def __init__(self, params: MsfcaParams, classes: int) -> None:
        super().__init__()
        self.params = speech = params.speech
        check_network(speech.network, "resnet", "speech")
        self.resnet: Any = timm.create_model(
            speech.network, in_chans=1, features_only=True, out_indices=[speech.stages]
        )
        self.resnet.to(memory_format=torch.channels_last)
        if speech.frozen_stages:
            learning = tuple(f"layer{stage + 1}" for stage in range(speech.frozen_stages, 4))
            for name, weight in self.resnet.named_parameters():
                weight.requires_grad_(name.startswith(learning))
        # Bands are kept apart, not pooled as in a photograph: it matters where a pattern lies.
        output = self.resnet.feature_info
        flat = output.channels()[0] * math.ceil(speech.bands / output.reduction()[0])
        self.width = speech.width
        self.project = nn.Sequential(
            nn.BatchNorm1d(flat), nn.Dropout(params.dropout), nn.Conv1d(flat, self.width, 1)
        )
        self.head = nn.Linear(self.width, classes)

    def start(self) -> None:
        if (weights := starting_weights(self.params, "speech")) is None:
            return
        for name, own in self.resnet.state_dict().items():
            if name in weights and own.ndim == 4 and own.shape[1] == 1:
                weights[name] = weights[name].sum(dim=1, keepdim=True)  # red, green and blue
        load_all(self.resnet, weights, "speech")

    def features(self, windows: Tensor) -> Tensor:
        """Windows x columns x width, the columns evenly spaced in time."""
        (maps,) = self.resnet(windows.contiguous(memory_format=torch.channels_last))
        columns: Tensor = self.project(maps.flatten(1, 2)).mT
        return columns

    def forward(self, windows: Tensor) -> Tensor:
        scores: Tensor = self.head(self.features(windows).mean(dim=1))
        return scores


def cell_centres(count: int) -> Tensor:
    """The middles of `count` equal parts of [0, 1]."""
    return (torch.arange(count) + 0.5) / count
