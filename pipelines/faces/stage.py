"""The `faces` stage."""

from ...schemas.layout import Layout
from ...schemas.params import CorpusParams
from ...schemas.tables import read_sources
from ..extraction.launch import extract_sources
from ..extraction.table import write_extracted
from ..extraction.worker import Extracted
from .extract import store_faces


def run(corpus: str, params: CorpusParams) -> None:
    write_extracted(Layout(corpus).faces, fill_store(corpus, params))


def fill_store(corpus: str, params: CorpusParams) -> dict[str, Extracted]:
    sources = read_sources(Layout(corpus).catalog, "video")
    return extract_sources(corpus, "faces", params.source, sources, store_faces, params.faces)
