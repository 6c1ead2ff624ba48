"""Writing files so that a failure leaves the earlier ones whole."""

import contextlib
import os
import secrets
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from seawall._core._errors import InputError


def write_atomically(contents: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """Write every file in full beside its place, and only then move them all in. A content may come in pieces."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            _refuse_protected(path)
            pieces = [content] if isinstance(content, bytes) else content
            if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
                with path.open("wb") as file:
                    file.writelines(pieces)
                continue
            place = Path(os.path.realpath(path))  # a link stays a link
            place.parent.mkdir(parents=True, exist_ok=True)
            drafts[place] = place.with_name(f".seawall-{secrets.token_hex(8)}.tmp")
            with drafts[place].open("xb") as file:
                with contextlib.suppress(OSError):  # there may be no earlier file, or no permissions on this disk
                    shutil.copymode(place, drafts[place])
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
        with _signals_deferred():
            for path, draft in drafts.items():
                draft.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Files that belong together are not parted by Ctrl-C or a plain kill."""
    caught: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if threading.current_thread() is threading.main_thread() else ()
    numbers = [each for name in names if (each := getattr(signal, name, None)) and signal.getsignal(each) is not None]
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in caught:
            signal.raise_signal(number)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse, before any work is done, an output that would replace an input or that cannot be written."""
    sources = [status for status in map(_regular_file, inputs) if status is not None]
    for output in outputs:
        try:
            _refuse_protected(output)
            # Resolved first, since absent/../input.csv is the input once the folder has been made.
            place = output if output.exists() else Path(os.path.realpath(output))
            if place.exists() and any(os.path.samestat(place.stat(), source) for source in sources):
                raise InputError(f"The output {output} would overwrite an input. Choose another place with --out.")
            folder = next(parent for parent in place.absolute().parents if parent.exists())
        except OSError as error:
            raise _cannot_write(output, error) from error
        if not folder.is_dir():
            raise InputError(f"Cannot write {output}: {folder} is a file, not a folder. Choose another with --out.")
        if (place.is_file() or not place.exists()) and not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write {output}: {folder} is read-only. Choose another place with --out.")


def _regular_file(source: object) -> os.stat_result | None:
    if not isinstance(source, str | os.PathLike):
        return None
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(os.path.expanduser(source))
    except (AttributeError, OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _refuse_protected(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give the path of a file.")
    # A rename would replace it, and the superuser passes os.access.
    if path.is_file() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another place, or make it writable.")


def _cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror}. Choose another place, or free some space.")
