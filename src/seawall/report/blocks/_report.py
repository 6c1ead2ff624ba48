"""The base of reports."""

from abc import ABC, abstractmethod
from typing import Self

from seawall.report.blocks._block import Block
from seawall.report.blocks._terminal import as_text


class Report(ABC):
    """A verdict and blocks. It prints as tables and displays in a notebook."""

    @abstractmethod
    def _contents(self) -> tuple[str, str, list[Block]]:
        """The title, the verdict and the blocks."""

    def _for_page(self) -> Self:
        """Without anything that a saved page may not hold."""
        return self

    def __repr__(self) -> str:
        return as_text(*self._contents()[1:])

    def _repr_html_(self, page: bool = False) -> str:
        from seawall.report.blocks._html import as_html  # plots load only when they are wanted

        return as_html(*self._contents(), page=page)
