"""Reports as JSON's types."""

import math
from collections.abc import Iterable
from dataclasses import is_dataclass
from typing import Any

from seawall.report.blocks._block import Block

JSON_FORMAT = 1


def as_json(blocks: Iterable[Block]) -> dict[str, Any]:
    """The blocks' data, in which a record becomes an object and an infinite bound None."""
    return {"format": JSON_FORMAT} | {key: _plain(value) for block in blocks for key, value in block.data.items()}


def _plain(value: Any) -> Any:
    if is_dataclass(value) or isinstance(value, dict):
        return {key: _plain(each) for key, each in (value if isinstance(value, dict) else vars(value)).items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and math.isinf(value) else value
