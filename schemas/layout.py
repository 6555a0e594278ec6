"""Where a workspace keeps each corpus's files, as `dvc.yaml` lists them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    corpus: str

    @property
    def data(self) -> Path:
        return Path("data", self.corpus)

    @property
    def fingerprints(self) -> Path:
        return Path("data", "fingerprints", self.corpus)

    @property
    def catalog(self) -> Path:
        return self.data / "catalog"

    @property
    def known_hashes(self) -> Path:
        """Not an output, since it holds this machine's file times."""
        return self.data / ".hashes.json"

    @property
    def folds(self) -> Path:
        return Path("folds", f"{self.corpus}.csv")

    @property
    def faces(self) -> Path:
        return self.data / "faces.parquet"

    @property
    def audio(self) -> Path:
        return self.data / "audio.parquet"

    @property
    def codebooks(self) -> Path:
        return self.data / "codebooks"

    @property
    def shards(self) -> Path:
        return self.data / "shards"

    @property
    def rejects(self) -> Path:
        return self.data / "rejects.csv"

    @property
    def reports(self) -> Path:
        return Path("reports", self.corpus)
