"""Where a workspace keeps what training makes, as `dvc.yaml` lists it."""

from dataclasses import dataclass
from pathlib import Path

from ..schemas.layout import Layout


@dataclass(frozen=True)
class Places:
    corpus: str
    model: str

    @property
    def fingerprint(self) -> Path:
        return Layout(self.corpus).fingerprints / f"train-{self.model}.json"

    @property
    def trained(self) -> Path:
        return Layout(self.corpus).data / "models" / self.model

    @property
    def checkpoints(self) -> Path:
        """Not an output of any stage, since DVC deletes those before it runs one."""
        return Layout(self.corpus).data / "checkpoints" / self.model

    @property
    def predictions(self) -> Path:
        return Layout(self.corpus).data / "predictions" / f"{self.model}.parquet"

    @property
    def metrics(self) -> Path:
        return Path("metrics", self.corpus, f"{self.model}.json")

    def transfer_metrics(self, target: str) -> Path:
        return Path("metrics", "transfer", self.corpus, f"{target}.json")
