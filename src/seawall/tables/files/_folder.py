"""A folder or a glob of Parquet files, as Spark, Dask and databases write one table."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from seawall._core import InputError

_SUFFIXES = (".parquet", ".pq", ".parq")
_GZIPPED = tuple(f"{suffix}.gz" for suffix in _SUFFIXES)


def parquet_paths(source: Any) -> list[str]:
    """In the order of their numbered names. Empty unless ``source`` is a folder, or a glob that matches."""
    if not isinstance(source, str | os.PathLike) or os.path.isfile(path := os.path.expanduser(source)):
        return []
    if os.path.isdir(path):
        below = glob.glob("**", root_dir=path, recursive=True)
        found = [os.path.join(path, each) for each in below if not any(map(_is_bookkeeping, Path(each).parts))]
    else:
        found = glob.glob(path, recursive=True) if glob.has_magic(path) else []
    if packed := [each for each in found if each.lower().endswith(_GZIPPED)]:
        raise InputError(f"Cannot read {source}: its part {min(packed)} is gzipped. Unpack it, as gunzip does.")
    files = [each for each in found if os.path.isfile(each) and _is_parquet(each)]
    if not files and (found or os.path.isdir(path)):
        raise InputError(
            f"Cannot read {source}: it holds no Parquet file, and a folder or glob is read only as Parquet. "
            "Name one file, or convert them."
        )
    return sorted(files, key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(20), each))


def _is_bookkeeping(name: str) -> bool:
    return name.startswith("_") and "=" not in name


def _is_parquet(path: str) -> bool:
    """A damaged part counts, so that it is refused and not passed over."""
    if path.lower().endswith(_SUFFIXES) or not os.access(path, os.R_OK):
        return True
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1" and not _is_bookkeeping(os.path.basename(path))
