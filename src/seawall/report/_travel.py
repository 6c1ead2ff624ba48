"""The loss on domains that a model was not trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seawall.report._numbers import number
from seawall.report.blocks import Block, Grid


@dataclass(frozen=True)
class LeftOut:
    name: str
    rows: int
    loss: float
    usual_loss: float  # under a random split of the same sizes


@dataclass(frozen=True)
class Travel:
    column: str
    rise: float  # of the mean loss, as a fraction
    domains: Sequence[LeftOut]


def travel_blocks(travel: Travel | None) -> Iterator[Block]:
    if travel is not None:
        rows = [[each.name, f"{each.rows:,}", number(each.loss), number(each.usual_loss)] for each in travel.domains]
        note = (
            f"Left out by {travel.column}, rows have a loss {abs(travel.rise):.0%} "
            f"{'above' if travel.rise >= 0 else 'below'} that of a random split. Expect the like, or worse, of a new "
            "domain."
        )
        grid = Grid(
            "On a left-out domain", [travel.column, "rows", "loss when left out", "under a random split"], rows, note
        )
        yield Block(
            grid.title,
            grid=grid,
            summary=grid._replace(rows=rows[:12], note="The largest 12 are shown. " * (len(rows) > 12) + note),
        )
