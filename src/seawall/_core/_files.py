"""Writing files so that a failure leaves the earlier ones whole."""

import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from seawall._core._errors import InputError


def write_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write every file in full beside its place, and only then move them all in."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise InputError(f"Cannot write {path}: it is a folder. Give the path of a file.")
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".seawall-{secrets.token_hex(8)}.tmp")
            with drafts[path].open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place, or free some space.") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse, before any work is done, an output that would replace an input or that lies under a file."""
    sources = [Path(each) for each in inputs if isinstance(each, str | os.PathLike) and os.path.exists(each)]
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"The output {output} would overwrite an input. Choose another place with --out.")
        folder = next(parent for parent in output.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise InputError(f"Cannot write {output}: {folder} is a file, not a folder. Choose another with --out.")
