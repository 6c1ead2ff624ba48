import errno
import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

from seawall import InputError
from seawall._core._files import check_outputs, write_atomically
from seawall._core._text import printable


@pytest.fixture
def earlier(tmp_path):
    paths = [tmp_path / "model", tmp_path / "report"]
    write_atomically(dict.fromkeys(paths, b"earlier"))
    return paths


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left on device"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_in_the_second_file_leaves_both_as_they_were(earlier, tmp_path, monkeypatch, failure, raised):
    outcomes = [failure, None]

    def sync(_):
        if error := outcomes.pop():
            raise error

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(raised):
        write_atomically(dict.fromkeys(earlier, b"new"))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == dict.fromkeys(earlier, b"earlier")


@pytest.mark.parametrize(
    ("trouble", "status"),
    [
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", 1),
    ],
)
def test_a_kill_or_a_real_write_error_leaves_the_earlier_file(earlier, trouble, status):
    script = (
        "import os, pathlib, resource, signal, sys\nfrom seawall._core._files import write_atomically\n"
        f"{trouble}\nwrite_atomically({{pathlib.Path(sys.argv[1]): bytes(1000)}})"
    )
    assert subprocess.run([sys.executable, "-c", script, earlier[0]], capture_output=True).returncode == status
    assert earlier[0].read_bytes() == b"earlier"


def test_permissions_and_links_survive(earlier, tmp_path):
    earlier[0].chmod(0o600)
    (tmp_path / "link").symlink_to(earlier[0])
    write_atomically({tmp_path / "link": b"new", tmp_path / "a" / "b" / "c": b"deep"})
    assert (earlier[0].read_bytes(), stat.S_IMODE(earlier[0].stat().st_mode)) == (b"new", 0o600)
    assert (tmp_path / "a" / "b" / "c").read_bytes() == b"deep"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    write_atomically({pipe: b"rows"})
    reader.join(10)
    assert (received, pipe.is_fifo()) == ([b"rows"], True)


def test_an_output_may_not_be_an_input_under_any_name(earlier, tmp_path, monkeypatch):
    source = earlier[0]
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for output in (source, tmp_path / "soft", tmp_path / "hard", tmp_path / "absent" / ".." / source.name):
        with pytest.raises(InputError, match="would overwrite an input"):
            check_outputs([output], [object(), "absent.csv", str(source)])
    with source.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        check_outputs([earlier[1]], ["-"])
        with pytest.raises(InputError, match="would overwrite an input"):
            check_outputs([source], ["-"])


def test_an_output_that_cannot_be_written_is_refused_first(earlier, tmp_path):
    for output, message in [
        (tmp_path, "is a folder"),
        (earlier[0] / "a", "is a file"),
        (tmp_path / ("x" * 300), "long"),
    ]:
        with pytest.raises(InputError, match=message):
            check_outputs([output], [])


def test_printable():
    assert printable("a\x1b[2J\r\n\u202e\x9b\udc80") == r"a\x1b[2J\r\n\u202e\x9b\udc80"
    assert printable("Zürich 東京 👨\u200d💻") == "Zürich 東京 👨\u200d💻"
