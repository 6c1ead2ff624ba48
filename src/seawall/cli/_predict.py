"""seawall predict"""

import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from seawall._core import InputError, check_outputs, write_atomically
from seawall.cli._options import column_list
from seawall.cli._output import note
from seawall.cli._reading import with_reading_options


@with_reading_options
def predict(
    model: Annotated[Path, Argument(help="The model.seawall that fit wrote.")],
    file: Annotated[str, Argument(help="The table to predict, or - for standard input.")],
    keep: Annotated[str | None, Option(metavar="COL,COL", help="Columns to copy into the output.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here, and not to standard output.")] = None,
    reading: dict[str, Any] | None = None,
) -> None:
    """Write a CSV of predictions, one row for each input row."""
    out = None if out == Path("-") else out
    check_outputs([out] if out else [], [model, file])

    from seawall.workflow.predict import load, prediction_csv

    pieces = prediction_csv(load(model)._stored, file, column_list(keep), reading or {}, note)
    if out is None:
        for piece in pieces:
            _print(piece)
    else:
        write_atomically({out: chain([next(pieces)], pieces)})  # a table that is refused at once leaves no new folder
        note(f"Wrote {out}")


def _print(content: bytes) -> None:
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # as under `| head`; typer ends quietly
    except OSError as error:
        raise InputError(f"Cannot write the predictions: {error.strerror}. Free some space, or use --out.") from error
