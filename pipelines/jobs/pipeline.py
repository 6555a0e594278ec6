"""The Beam pipeline: one straight chain with no side outputs, which every runner gets right."""

from collections.abc import Iterator

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..storage import read_bytes
from .folder import JobFolder
from .supervisor import Supervisor


class RunBatch(beam.DoFn):  # type: ignore[misc]
    def __init__(self, folder_url: str) -> None:
        self._folder = JobFolder(folder_url)

    def setup(self) -> None:
        self._supervisor = Supervisor.borrow(read_bytes(self._folder.description))

    def process(self, batch: int) -> Iterator[int]:
        self._folder.run_batch(batch, self._supervisor)
        yield batch

    def teardown(self) -> None:
        self._supervisor.give_back()


def build_pipeline(folder: JobFolder, batches: int, arguments: list[str]) -> beam.Pipeline:
    pipeline = beam.Pipeline(options=PipelineOptions(arguments))
    # Create ends in a reshuffle, which spreads the batches over the workers.
    numbers = pipeline | "Batches" >> beam.Create(range(batches))
    _ = numbers | "Run" >> beam.ParDo(RunBatch(folder.url))
    return pipeline
