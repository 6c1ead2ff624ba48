"""seawall fit and seawall demo"""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from seawall.cli._options import column_list
from seawall.cli._output import note


def fit(
    file: Annotated[str, Argument(help="The table.")],
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    subgroups: Annotated[str | None, Option(metavar="COL,COL", help="Protect the crossed levels of these.")] = None,
    drop: Annotated[str | None, Option(metavar="COL,COL", help="Columns not to learn from.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write into.")] = Path("seawall-out"),
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Train an ordinary and a robust model, compare them on held-out rows, and save the robust one."""
    from seawall.workflow import fit_table

    model = fit_table(file, target=target, subgroups=column_list(subgroups), drop=column_list(drop), out=out, log=note)
    print(json.dumps(model.summary, indent=None if as_json else 2))


def demo(out: Annotated[Path, Option(metavar="DIR", help="The folder to write into.")] = Path("seawall-demo")) -> None:
    """Run fit on the Adult census table, which is included."""
    from seawall.workflow._demo import CREDIT, SUBGROUPS, TARGET, write_demo_table

    note(CREDIT)
    file, subgroups = str(write_demo_table(out)), ",".join(SUBGROUPS)
    fit(file, target=TARGET, subgroups=subgroups, out=out)
    print("\nThis command does the same:")
    print(shlex.join(["seawall", "fit", file, "--target", TARGET, "--subgroups", subgroups, "--out", str(out)]))
