"""From a path or standard input to unpacked bytes."""

import contextlib
import gzip
import io
import mmap
import os
import sys
import zlib
from collections.abc import Iterator
from typing import IO

from seawall._core import InputError
from seawall.tables.reading import MAX_BYTES, unpacked_limit

_CHUNK = 2**20
_HELD_CHUNKS = 32


class MappedFile(mmap.mmap):
    """Copying a large file into memory would take half as long as parsing it."""

    path: str


Content = bytes | MappedFile


def chunks(content: Content) -> Iterator[bytes]:
    """Pieces that fit the processor's cache."""
    for count, at in enumerate(range(0, len(content), _CHUNK), 1):
        yield content[at : at + _CHUNK]
        if count % _HELD_CHUNKS == 0:
            release(content)
    release(content)


def release(content: Content) -> None:
    """Stop holding the pages that have been looked at."""
    if isinstance(content, MappedFile) and hasattr(mmap, "MADV_DONTNEED"):
        content.madvise(mmap.MADV_DONTNEED)


def opened(content: Content) -> IO[bytes]:
    """For a library to read, without a copy."""
    return open(content.path, "rb") if isinstance(content, MappedFile) else io.BytesIO(content)


def in_memory(content: Content, name: str) -> bytes:
    if len(content) > MAX_BYTES:
        raise InputError(_too_large(name))
    return content[:]


def read_bytes(source: str | os.PathLike[str], name: str, *, any_size: bool = False) -> Content:
    """The content of a file, or of standard input for ``-``, unpacked if it is gzipped.

    ``any_size`` lifts the limit for a file that can be mapped.
    """
    try:
        if source == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Pipe a table in, or give a file's path.")
            content: Content = _read_at_most(sys.stdin.buffer, MAX_BYTES, _too_large(name))
        else:
            content = _read_file(os.path.expanduser(source), name, any_size)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from error
    return _unpacked(in_memory(content, name), name) if content[:2] == b"\x1f\x8b" else content


def _too_large(name: str) -> str:
    return f"{name} is larger than the limit of {MAX_BYTES / 2**30:g} GiB. Save a part of it."


def _read_file(path: str, name: str, any_size: bool) -> Content:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > _CHUNK and (any_size or size <= MAX_BYTES):  # a pipe has no size
            with contextlib.suppress(OSError):  # not every file system can map
                mapped = MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
                mapped.path = path
                return mapped
        if size > MAX_BYTES:
            raise InputError(_too_large(name))
        return _read_at_most(file, MAX_BYTES, _too_large(name))


def _unpacked(content: bytes, name: str) -> bytes:
    limit = unpacked_limit(len(content))
    too_large = f"{name} unpacks to more than {limit / 2**20:,.0f} MiB, the limit for its size. Unpack it first."
    try:
        return _read_at_most(gzip.GzipFile(fileobj=io.BytesIO(content)), limit, too_large)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"Cannot unpack {name}: it is cut short or damaged. Copy it again.") from error


def _read_at_most(file: IO[bytes] | gzip.GzipFile, limit: int, refusal: str) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(_CHUNK):
        content.write(chunk)
        if content.tell() > limit:
            raise InputError(refusal)
    return content.getvalue()
