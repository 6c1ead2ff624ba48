"""From a path or standard input to unpacked bytes, and from those to UTF-8."""

import codecs
import contextlib
import gzip
import io
import mmap
import os
import re
import sys
import zlib
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import IO

import numpy as np

from seawall._core._errors import InputError
from seawall.tables._job import Job
from seawall.tables._limits import MAX_BYTES, unpacked_limit

_CHUNK = 2**20
_HELD_CHUNKS = 32
_OTHER_FORMATS = {
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x1f\x8b": "compressed twice",
    b"%PDF-": "a PDF document",
    b"SQLite format": "a database",
}
# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_LATER_MARK = b"\n" + codecs.BOM_UTF8
FORMATS = "Save it as CSV (which may be gzipped), Parquet, xlsx or JSON Lines."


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


def as_utf8(content: Content, job: Job) -> Content:
    """Text in UTF-8, perhaps after a byte-order mark, whose lines end in LF or CRLF."""
    for start, what in _OTHER_FORMATS.items():
        if content[: len(start)] == start:
            raise InputError(f"{job.name} is {what}. {FORMATS}")
    is_utf8, has_lone_returns = _scan(content)
    encoding = job.reading.encoding or _guess_encoding(content[:1000], is_utf8, job)
    if encoding != "utf-8" or not is_utf8:
        try:
            content = in_memory(content, job.name).decode(encoding).encode()
        except UnicodeError as error:
            tried = "UTF-8 or cp1252" if encoding == "cp1252" and job.reading.encoding is None else encoding
            raise InputError(
                f"{job.name} is not text in {tried} (at byte {getattr(error, 'start', 0):,}). Name its encoding with "
                f"--encoding. If it is no text at all: {FORMATS}"
            ) from error
        has_lone_returns = content.count(b"\r") > content.count(b"\r\n")
    head = content[:4096]
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > max(2, len(head) / 16) and job.reading.delimiter is None:
        raise InputError(f"{job.name} is not a table in a format that seawall reads. {FORMATS}")
    if content[-1:] == b"\x1a":  # DOS's end of file
        content = in_memory(content, job.name)[:-1]
    if has_lone_returns or content[-1:] == b"\r":
        content = re.sub(rb"\r{0,2}\n|\r", b"\n", in_memory(content, job.name))
    if content[:3] == codecs.BOM_UTF8 and _contains(content, _LATER_MARK):  # files that were joined
        content = in_memory(content, job.name).replace(_LATER_MARK, b"\n")
    return content


def _contains(content: Content, text: bytes) -> bool:
    return any(text in before[-len(text) :] + chunk for before, chunk in pairwise(chain([b""], chunks(content))))


def _guess_encoding(head: bytes, is_utf8: bool, job: Job) -> str:
    """Statistical guessers misread tables that are mostly ASCII, so the order is fixed."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for high, low, encoding in ((head[1::2], head[::2], "utf-16-le"), (head[::2], head[1::2], "utf-16-be")):
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 20:
            job.notes.append(f"Read {job.name} as {encoding}; --encoding names another encoding.")
            return encoding
    if is_utf8:
        return "utf-8"
    job.notes.append(f"{job.name} is not UTF-8, so it was read as cp1252; --encoding names another encoding.")
    return "cp1252"


def _scan(content: Content) -> tuple[bool, bool]:
    """Whether it is UTF-8, and if so whether a carriage return comes before anything but a line feed."""
    decoder, has_lone_returns, last = codecs.getincrementaldecoder("utf-8")(), False, b""
    try:
        for chunk in chunks(content):
            decoder.decode(chunk[:4] if chunk.isascii() else chunk)
            if not has_lone_returns and (last == b"\r" or b"\r" in chunk):
                codes = np.frombuffer(last + chunk, np.uint8)
                has_lone_returns = bool(((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any())
            last = chunk[-1:]
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False, has_lone_returns
    return True, has_lone_returns
