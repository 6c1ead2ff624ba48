"""From bytes to UTF-8 with plain line ends."""

import codecs
import math
import re
from itertools import chain, pairwise

import charset_normalizer
import numpy as np

from seawall._core import InputError, Message, Option
from seawall.tables.formats._bytes import Content, chunks, in_memory
from seawall.tables.reading import Job

_OTHER_FORMATS = {
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x1f\x8b": "compressed twice",
    b"%PDF-": "a PDF document",
    b"SQLite format": "a database",
}
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_LATER_MARK = b"\n" + codecs.BOM_UTF8
_HEAD_BYTES = 4096  # enough to tell text from other content
FORMATS = "Save it as CSV (which may be gzipped or zipped), Parquet, xlsx or JSON Lines."


def as_utf8(content: Content, job: Job) -> Content:
    """Return text in UTF-8, perhaps after a byte-order mark, whose lines end in LF or CRLF."""
    for start, what in _OTHER_FORMATS.items():
        if content[: len(start)] == start:
            raise InputError(f"{job.name} is {what}. {FORMATS}")
    is_utf8, has_lone_returns = _scan(content)
    # UTF-16 of ASCII would pass for UTF-8, which is parsed where it lies.
    is_wide = content[:1000].count(0) > len(content[:1000]) / 4
    encoding = job.options.encoding or _trained_encoding(content, is_utf8, job)
    if not is_utf8 or (is_wide if encoding is None else encoding != "utf-8"):
        content = _transcoded(in_memory(content, job.name), encoding, is_wide, job)
        has_lone_returns = content.count(b"\r") > content.count(b"\r\n")
    head = content[:_HEAD_BYTES]
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > max(2, len(head) / 16) and job.options.delimiter is None:
        raise InputError(f"{job.name} is not a table in a format that seawall reads. {FORMATS}")
    return _with_plain_line_ends(content, has_lone_returns, job.name)


def _with_plain_line_ends(content: Content, has_lone_returns: bool, name: str) -> Content:
    if content[-1:] == b"\x1a":  # DOS's end of file
        content = in_memory(content, name)[:-1]
    if has_lone_returns or content[-1:] == b"\r":
        content = re.sub(rb"\r{0,2}\n|\r", b"\n", in_memory(content, name))
    if content[:3] == codecs.BOM_UTF8 and _contains(content, _LATER_MARK):  # files that were joined
        content = in_memory(content, name).replace(_LATER_MARK, b"\n")
    return content


def _trained_encoding(content: Content, is_utf8: bool, job: Job) -> str | None:
    """Use the encoding that was given in training, unless this file shows itself to be in a Unicode one."""
    encoding, head = job.trained_file.encoding, content[:_HEAD_BYTES]
    if encoding is None or encoding.startswith("utf-8") or head.startswith(_MARKS):
        return None
    if encoding.startswith(("utf-16", "utf-32")):
        return encoding if b"\0" in head else None
    is_escaped = encoding.startswith("iso2022") and _contains(content, b"\x1b")  # it is all ASCII
    return encoding if (is_escaped or not is_utf8) and b"\0" not in head else None


def _transcoded(content: bytes, encoding: str | None, is_wide: bool, job: Job) -> bytes:
    try:
        return (_guessed_text(content, is_wide, job) if encoding is None else content.decode(encoding)).encode()
    except UnicodeError as error:
        raise _not_text(job, f"{encoding} (at byte {getattr(error, 'start', 0):,})") from error


def _guessed_text(content: bytes, is_wide: bool, job: Job) -> str:
    """The library gets few candidates and no threshold, since a table of symbols looks like noise to it."""
    candidates = ["utf_16", "utf_32"]
    if is_wide:
        candidates += ["utf_16_le", "utf_16_be"]
    elif not content.startswith(codecs.BOM_UTF8):
        candidates.append("cp1252")
    found = charset_normalizer.from_bytes(content, cp_isolation=candidates, threshold=math.inf)
    match = min(found, key=lambda each: len(str(each)[:1000].encode()), default=None)  # swapped bytes are not Latin
    if match is None:
        raise _not_text(job, "UTF-8, UTF-16 or cp1252")
    if not match.bom:
        encoding, advice = match.encoding.replace("_", "-"), Message(Option("encoding"), " names another encoding.")
        job.note(f"Read {job.name} as {encoding}; ", advice)
        job.name_hints.append(Message(f"It was read as {encoding}, which is a guess; ", advice))
    return str(match)


def _not_text(job: Job, tried: str) -> InputError:
    advice = Message("Name its encoding with ", Option("encoding"), f". If it is no text at all: {FORMATS}")
    return InputError(Message(f"{job.name} is not text in {tried}. ", advice))


def _contains(content: Content, text: bytes) -> bool:
    return any(text in before[-len(text) :] + chunk for before, chunk in pairwise(chain([b""], chunks(content))))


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
