"""The `train` section of `params.yaml`."""

from .sections import Section


class TrainParams(Section):
    models: tuple[str, ...] = ()
