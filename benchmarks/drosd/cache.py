"""Results kept on disk, so that a benchmark can stop and go on."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks._cache import for_this_code
from benchmarks._data import OUT_OF_TIME


class Cache:
    """Computes what it has not seen. After ``seconds`` it exits, and the same command goes on from there."""

    def __init__(self, path: Path, seconds: float, *, any_code: bool = False) -> None:
        path = path if any_code else for_this_code(path.parent) / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.path, self.deadline = path, time.monotonic() + seconds
        self.results = dict(json.loads(line) for line in path.read_text().splitlines())

    def get(self, key: str, compute: Callable[[], Any]) -> Any:
        if key not in self.results:
            if time.monotonic() > self.deadline:
                print("Out of time. Run the same command to go on.")
                raise SystemExit(OUT_OF_TIME)
            self.results[key] = compute()
            with self.path.open("a") as file:
                print(json.dumps([key, self.results[key]]), file=file)
        return self.results[key]
