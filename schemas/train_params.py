"""The `train` section of `params.yaml`. docs/training.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import Field, model_validator

from .catalog import STEP_S
from .sections import Count, Section

ModelName = Literal["msfca", "trifusion", "linear", "dnn"]
MODELS: tuple[ModelName, ...] = get_args(ModelName)
Normalisation = Literal["none", "standard", "unit"]
ScalerName = Literal["none", "min-max", "sd-ratio", "decimal"]

T = TypeVar("T")
Several = Annotated[tuple[T, ...], Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


class Schedule(Section):
    epochs: Count
    batch_size: Count
    learning_rate: Positive
    weight_decay: NonNegative = 0


class BranchParams(Schedule):
    batch_size: int = Field(ge=2)  # since features are normalised over the batch
    network: str  # timm's name for it
    weights: str  # `pretrained`, `random`, or the path of a safetensors file


class FaceBranchParams(BranchParams):
    size: Count
    patch: Count
    blocks: int = Field(ge=1, le=3)
    crops: Count  # of each clip, in a training step


class SpeechBranchParams(BranchParams):
    window_s: Positive
    bands: int = Field(ge=8)
    frames: int = Field(ge=32)
    stages: int = Field(ge=1, le=4)
    frozen_stages: int = Field(ge=0, le=4)
    width: Count


class FusionParams(Schedule):
    hidden: Count
    penalty_weight: NonNegative


_PAPER_SCHEDULE = {"epochs": 350, "batch_size": 8, "learning_rate": 5e-4, "weight_decay": 0.05}

PRESETS: dict[str, dict[str, Any]] = {
    "small": {
        "steps": 8,
        "dropout": 0.5,
        "faces": {
            "network": "crossvit_tiny_240.in1k",
            "weights": "random",
            "size": 60,
            "patch": 6,
            "blocks": 1,
            "crops": 2,
            "epochs": 15,
            "batch_size": 16,
            "learning_rate": 5e-4,
            "weight_decay": 0.05,
        },
        "speech": {
            "network": "resnet18.tv_in1k",
            "weights": "pretrained",
            "window_s": 4,
            "bands": 64,
            "frames": 96,
            "stages": 3,
            "frozen_stages": 1,
            "width": 128,
            "epochs": 14,
            "batch_size": 16,
            "learning_rate": 1e-3,
            "weight_decay": 0.05,
        },
        "fusion": {
            "hidden": 32,
            "penalty_weight": 1e-3,
            "epochs": 20,
            "batch_size": 16,
            "learning_rate": 2e-3,
        },
    },
    "paper": {
        "steps": 16,
        "dropout": 0.3,
        "faces": {
            "network": "crossvit_base_240.in1k",
            "weights": "pretrained",
            "size": 240,
            "patch": 12,
            "blocks": 3,
            "crops": 4,
            **_PAPER_SCHEDULE,
        },
        "speech": {
            "network": "resnet50.a1_in1k",
            "weights": "pretrained",
            "window_s": 4,
            "bands": 128,
            "frames": 224,
            "stages": 4,
            "frozen_stages": 0,
            "width": 512,
            **_PAPER_SCHEDULE,
        },
        "fusion": {"hidden": 128, "penalty_weight": 1e-4, **_PAPER_SCHEDULE, "weight_decay": 0},
    },
}


class MsfcaParams(Section):
    preset: Literal["small", "paper"] = "small"
    modalities: Several[Literal["audio", "video"]] = ("audio", "video")
    patch_ratio: int = Field(5, ge=2, le=20)
    multi_scale: bool = True
    penalty: Literal["none", "l2", "l1"] = "l1"
    dropout: Dropout
    steps: Count
    faces: FaceBranchParams
    speech: SpeechBranchParams
    fusion: FusionParams

    @property
    def weight_files(self) -> list[Path]:
        given = {self.faces.weights, self.speech.weights} - {"pretrained", "random"}
        return [Path(path).expanduser() for path in sorted(given)]

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        preset = PRESETS.get(str(given.get("preset")), PRESETS["small"])
        parts = {
            key: preset[key] | own
            for key, own in given.items()
            if isinstance(own, dict) and isinstance(preset.get(key), dict)
        }
        return preset | given | parts

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.multi_scale and self.faces.patch * self.patch_ratio > self.faces.size:
            raise ValueError("faces.patch times patch_ratio is larger than faces.size")
        return self


class BagNetworkParams(Schedule):
    epochs: Count = 30
    batch_size: Count = 64
    learning_rate: Positive = 2e-3
    branch_widths: Several[Count] = (128, 64)
    fusion_width: Count = 64
    dropout: Dropout = 0.2
    l2: NonNegative = 1e-4
    normalisations: Several[Normalisation] = ("none", "standard", "unit")


class LinearParams(Section):
    complexities: Several[Positive] = (1e-4, 1e-3, 1e-2, 0.1, 1)
    epsilons: Several[NonNegative] = (0, 1e-4)


class RatingParams(Section):
    delays_s: Several[NonNegative] = (0, 0.5, 1, 1.5, 2, 2.5, 3)
    smoothing_s: Several[NonNegative] = (0, 1, 2, 4)
    scalers: Several[ScalerName] = ("none", "min-max", "sd-ratio", "decimal")
    train_every_s: float = Field(0.5, ge=STEP_S)


# The networks have the linear baseline's search find their delay.
_SECTIONS_READ: dict[ModelName, set[str]] = {
    "msfca": {"msfca"},
    "trifusion": {"trifusion", "linear", "ratings"},
    "linear": {"linear", "ratings"},
    "dnn": {"dnn", "linear", "ratings"},
}


class TrainParams(Section):
    models: tuple[ModelName, ...] = MODELS
    seed: int = Field(0, ge=0)
    shuffle_labels: bool = False
    msfca: MsfcaParams = MsfcaParams.model_validate({})
    trifusion: BagNetworkParams = BagNetworkParams()
    dnn: BagNetworkParams = BagNetworkParams()
    linear: LinearParams = LinearParams()
    ratings: RatingParams = RatingParams()

    def settings_of(self, model: ModelName) -> dict[str, Any]:
        """Just the params that shape one model, so that changing another's leaves it be."""
        read = {"seed", "shuffle_labels", *_SECTIONS_READ[model]}
        selected = [model] if model in self.models else []
        return {"models": selected, **self.model_dump(mode="json", include=read)}
