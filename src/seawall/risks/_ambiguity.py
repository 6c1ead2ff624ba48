"""A name in the pickles of version 0.1's `OnlineRisk`, which now takes its set from its risk."""

from typing import Self


class Ambiguity:
    def __new__(cls, *_: object) -> Self:
        return super().__new__(cls)
