"""seawall predict"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from seawall._core._files import check_outputs, write_atomically
from seawall.cli._options import column_list
from seawall.cli._output import note


def predict(
    model: Annotated[Path, Argument(help="The model.seawall that fit wrote.")],
    file: Annotated[str, Argument(help="The table to predict.")],
    keep: Annotated[str | None, Option(metavar="COL,COL", help="Columns to copy into the output.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here, and not to standard output.")] = None,
) -> None:
    """Write a CSV of predictions, one row for each input row."""
    from seawall.workflow import load
    from seawall.workflow._predict import prediction_csv

    check_outputs([out] if out else [], [model, file])
    content = prediction_csv(load(model), file, column_list(keep))
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        write_atomically({out: content})
        note(f"Wrote {out}")
