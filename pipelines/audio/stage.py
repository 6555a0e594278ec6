"""The `audio` stage."""

from ...schemas.layout import Layout
from ...schemas.params import CorpusParams
from ...schemas.tables import read_sources
from ..extraction.launch import extract_sources
from ..extraction.table import write_extracted
from ..extraction.worker import Extracted
from .extract import store_audio
from .members import SoundSettings


def run(corpus: str, params: CorpusParams) -> None:
    write_extracted(Layout(corpus).audio, fill_store(corpus, params))


def fill_store(corpus: str, params: CorpusParams) -> dict[str, Extracted]:
    sources = read_sources(Layout(corpus).catalog, "audio")
    settings = SoundSettings(**params.audio.model_dump(), descriptors=params.bags.enabled)
    return extract_sources(corpus, "audio", params.source, sources, store_audio, settings)
