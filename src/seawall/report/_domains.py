"""The loss on domains that a model was not trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seawall.report._numbers import number
from seawall.report.blocks import Block, Grid

_IN_TERMINAL = 12


@dataclass(frozen=True)
class LeftOut:
    name: str
    rows: int
    loss: float
    usual_loss: float  # under a random split of the same sizes


@dataclass(frozen=True)
class LeftOutDomains:
    column: str
    rise: float  # of the mean loss, as a fraction
    domains: Sequence[LeftOut]


def left_out_blocks(found: LeftOutDomains | None) -> Iterator[Block]:
    if found is None:
        return
    rows = [[each.name, f"{each.rows:,}", number(each.loss), number(each.usual_loss)] for each in found.domains]
    note = (
        f"Left out by {found.column}, rows have a loss {abs(found.rise):.0%} "
        f"{'above' if found.rise >= 0 else 'below'} that of a random split. Expect the like, or worse, of a new domain."
    )
    grid = Grid(
        "On a left-out domain", [found.column, "rows", "loss when left out", "under a random split"], rows, note
    )
    if len(rows) > _IN_TERMINAL:
        note = f"The largest {_IN_TERMINAL} are shown. {note}"
    yield Block(grid.title, grid=grid, summary=grid._replace(rows=rows[:_IN_TERMINAL], note=note))
