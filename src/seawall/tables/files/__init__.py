"""From a path to bytes, and from bytes to UTF-8."""

from seawall.tables.files._bytes import ZIP_ERRORS, Content, chunks, in_memory, opened, read_bytes, release
from seawall.tables.files._folder import parquet_paths
from seawall.tables.files._text import FORMATS, as_utf8
