"""Paths and URLs alike, through fsspec."""

import posixpath
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import fsspec

from ..schemas.errors import EmoshardError


def is_url(location: str) -> bool:
    return "://" in location


def resolve(root: str, path: str) -> str:
    return path if is_url(path) else posixpath.join(root, path)


def open_filesystem(location: str) -> tuple[Any, str]:
    """The fsspec file system that holds `location`, and the path within it."""
    if not is_url(location):
        return fsspec.filesystem("file"), str(Path(location).absolute())
    try:
        # Other processes write to the bucket, so a remembered listing would be wrong.
        filesystem, path = fsspec.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise EmoshardError(
            f"Cannot open {location}: {error}. For gs://, install emoshard's gcp extra."
        ) from None
    return filesystem, path


@contextmanager
def open_atomically(location: str) -> Iterator[IO[bytes]]:
    """A file that appears at `location` whole or not at all, however many write it at once."""
    filesystem, path = open_filesystem(location)
    if is_url(location):
        # A bucket's object exists only once its upload is complete.
        with tempfile.NamedTemporaryFile() as file:
            yield file
            file.flush()
            filesystem.put_file(file.name, path)
        return
    attempt = Path(f"{path}.{uuid.uuid4().hex}.partial")
    attempt.parent.mkdir(parents=True, exist_ok=True)
    try:
        with attempt.open("w+b") as file:
            yield file
        attempt.replace(path)
    finally:
        attempt.unlink(missing_ok=True)


def write_atomically(location: str, data: bytes) -> None:
    with open_atomically(location) as file:
        file.write(data)
