"""Random access to the samples in a folder of shards, local or remote.

`samples.parquet` gives each sample's place in its tar, so samples can be read in any order and
shared out among workers one by one, however few or uneven the shards are.
"""

import io
import os
import tarfile
import tempfile
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from .errors import EmoshardError
from .index import ROLES, Role, codebook_url, locate, read_index
from .sections import unknown

# The bytes of each member, by its name within the sample, such as `faces.jpg`.
Sample = dict[str, bytes]

_WAY_OUT = "Run `dvc repro shards`, or `dvc pull`."


class Row(NamedTuple):
    """What `samples.parquet` says of one sample."""

    key: str
    speaker: str
    label: str
    has_audio: bool
    has_video: bool
    crops: int
    audio_digest: str
    video_digest: str
    shard: int
    offset: int
    size: int


class Shards:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = os.fspath(folder)
        self.index = read_index(self.folder)
        self._downloads: dict[str, IO[bytes]] = {}

    @cached_property
    def all_rows(self) -> list[Row]:
        return [Row(**fields) for fields in self.table(list(Row._fields)).to_pylist()]

    def table(self, columns: list[str] | None = None) -> pa.Table:
        parquet = pq.ParquetFile(pa.BufferReader(self._read_file("samples.parquet")))
        # Without threads, which would make it unsafe to fork a loader's workers.
        return parquet.read(columns, use_threads=False)

    def rows(self, fold: int, role: Role) -> list[Row]:
        """The samples of one split, in shard order."""
        if fold not in range(len(self.index.folds)):
            last = len(self.index.folds) - 1
            raise EmoshardError(f"{self.folder} has no fold {fold!r}: its folds are 0 to {last}.")
        if role not in ROLES:
            raise EmoshardError(unknown("role", role, list(ROLES)))
        shards = self.index.shardlist
        return [row for row in self.all_rows if shards[row.shard].roles[fold] == role]

    def codebooks(self, fold: int) -> bytes:
        return self._read_file(codebook_url(fold))

    def read(self, row: Row, members: Collection[str]) -> Sample:
        """Those members of one sample. In a local shard the others are not even read."""
        url = locate(self.folder, self.index.shardlist[row.shard].url)
        try:
            with self._open_at(url, row) as file:
                return _read_members(file, row.key, members)
        except FileNotFoundError:
            raise EmoshardError(f"No {url}. {_WAY_OUT}") from None
        except tarfile.TarError as error:
            raise EmoshardError(
                f"{url} is damaged at {row.key} ({error}). Check it with `emoshard verify`."
            ) from None

    def _open_at(self, url: str, row: Row) -> IO[bytes]:
        if "://" in url:
            return io.BytesIO(self._fetch(url, row))
        file = Path(url).expanduser().open("rb")
        file.seek(row.offset)
        return file

    def _fetch(self, url: str, row: Row) -> bytes:
        if url not in self._downloads:
            filesystem, path = fsspec.url_to_fs(url)
            data: bytes = filesystem.cat_file(path, row.offset, row.offset + row.size)
            if len(data) <= row.size:
                return data
            # A server that ignores ranges has sent the whole shard: do not ask for it again.
            download = tempfile.TemporaryFile()  # noqa: SIM115
            download.write(data)
            download.flush()
            self._downloads[url] = download
        return os.pread(self._downloads[url].fileno(), row.size, row.offset)

    def _read_file(self, name: str) -> bytes:
        url = locate(self.folder, name)
        filesystem, path = fsspec.url_to_fs(url)
        try:
            data: bytes = filesystem.cat_file(path)
        except FileNotFoundError:
            raise EmoshardError(f"No {url}. {_WAY_OUT}") from None
        return data


def _read_members(file: IO[bytes], key: str, members: Collection[str]) -> Sample:
    """Read from where `file` stands, at the first header of the sample `key`."""
    sample: Sample = {}
    tar = tarfile.TarFile(fileobj=file, encoding="utf-8")
    while len(sample) < len(set(members)):
        entry = tar.next()
        if entry is None or not entry.name.startswith(f"{key}."):
            raise tarfile.ReadError("a member is missing")
        if (member := entry.name.removeprefix(f"{key}.")) in members:
            sample[member] = file.read(entry.size)
            if len(sample[member]) < entry.size:
                raise tarfile.ReadError("the file ends early")
    return sample
