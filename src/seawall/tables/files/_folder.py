"""A folder or a glob of Parquet files, as Spark, Dask and databases write one table."""

import glob
import os
import re
from pathlib import Path
from typing import Any


def parquet_paths(source: Any) -> list[str]:
    """In the order of their numbered names. Empty unless ``source`` is such a folder or glob."""
    if not isinstance(source, str | os.PathLike) or os.path.isfile(path := os.path.expanduser(source)):
        return []
    if os.path.isdir(path):
        below = glob.glob("**", root_dir=path, recursive=True)
        found = [os.path.join(path, each) for each in below if not any(map(_is_bookkeeping, Path(each).parts))]
        files = [each for each in found if os.path.isfile(each) and _is_parquet(each)]
    else:
        files = list(filter(os.path.isfile, glob.glob(path, recursive=True))) if glob.has_magic(path) else []
        files = [each for each in files if _is_parquet(each)]
    return sorted(files, key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(20), each))


def _is_bookkeeping(name: str) -> bool:
    return name.startswith("_") and "=" not in name


def _is_parquet(path: str) -> bool:
    """A damaged part counts, so that it is refused and not passed over."""
    if path.lower().endswith((".parquet", ".pq", ".parq")) or not os.access(path, os.R_OK):
        return True
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1" and not _is_bookkeeping(os.path.basename(path))
