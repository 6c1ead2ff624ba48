"""Where results wait, so that a run can stop and go on."""

import functools
import hashlib
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parent.parent
LIBRARIES = ("torch", "lightgbm", "scikit-learn", "numpy")


@functools.cache
def code_digest(root: Path = ROOT) -> str:
    """Changes with the package's source, the benchmarks, the examples and the libraries' versions."""
    digest = hashlib.sha256(" ".join(map(version, LIBRARIES)).encode())
    for path in sorted(each for folder in ("src", "benchmarks", "examples") for each in (root / folder).rglob("*.py")):
        digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:12]


def for_this_code(folder: Path) -> Path:
    """A subfolder that no other version of the code reads."""
    (folder / code_digest()).mkdir(parents=True, exist_ok=True)
    return folder / code_digest()
