"""Arguments that several commands share."""

from typing import Annotated

from typer import Option

Subgroups = Annotated[str | None, Option(metavar="COL,COL", help="Columns whose crossed levels form the subgroups.")]
Protect = Annotated[float, Option(metavar="SHARE", help="The share of the rows that counts as the tail.")]
Drop = Annotated[str | None, Option(metavar="COL,COL", help="Columns not to use as features.")]
Weight = Annotated[str | None, Option(metavar="COL", help="A column of sample weights.")]
Entity = Annotated[str | None, Option("--id", metavar="COL", help="A column that names a repeated entity.")]
Task = Annotated[str, Option(metavar="auto|classification|regression", help="Whether the target holds classes.")]
Seed = Annotated[int, Option(metavar="N", help="Chooses the random splits.")]
AsJson = Annotated[bool, Option("--json", help="Print the figures as JSON.")]


def column_list(text: str | None) -> list[str]:
    """The names in ``COL,COL``."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]
