"""Training on a table that need not fit in memory. The model is chosen on a sample, and fitted on all rows."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from seawall._core import InputError
from seawall._core.ranks import ALONE, RowRanks
from seawall.estimators.base import Targets
from seawall.estimators.kinds import ModelKind
from seawall.risks.sets import SubgroupRows
from seawall.solvers import SpilledDesign
from seawall.subgroups import Membership, numbered, strata_of
from seawall.tables import Encoder, StreamedTable, source_name
from seawall.tabular.notes import Log, Notes
from seawall.tabular.rows import Rows, unusable_rows
from seawall.tabular.selection import (
    FitSpec,
    Prepared,
    Training,
    fresh_rows,
    note_copies,
    prepare,
    varied,
    warn_of_early_test,
    with_copies,
)
from seawall.tabular.streamed._sample import draw_sample, rows_in_memory
from seawall.tabular.streamed._spill import Spilled, Spiller
from seawall.tabular.streamed._split import MEASURED_ROWS, LongSplit, entity_keys

_STREAMED_CELLS = 100_000_000


def table_to_stream(spec: FitSpec) -> StreamedTable | None:
    can_stream = bool(spec.kinds(streamed=True))
    if not (spec.stream or spec.ranks):
        long = (
            StreamedTable.open(spec.table, spec.reading, drop=spec.roles.drop)
            if spec.stream is None and can_stream
            else None
        )
        return long if long and long.height * long.header.frame.width >= _STREAMED_CELLS else None
    asked, way_out = ("Several ranks need", "run one process") if spec.ranks else ("--stream needs", "leave it out")
    if spec.stream is False:
        raise InputError("Several ranks always stream. Leave out --no-stream, or run one process.")
    if not can_stream:
        raise InputError(f"{asked} a linear model, since trees are grown in memory. Use --model linear, or {way_out}.")
    long = StreamedTable.open(spec.table, spec.reading, drop=spec.roles.drop)
    if long is None:
        raise InputError(
            f"{asked} the path of a Parquet file, folder or glob, and {source_name(spec.table)} is not that. "
            'Check the path, convert the table, as polars.scan_csv("data.csv").sink_parquet("data.parquet") does, '
            f"or {way_out}."
        )
    return long


@contextmanager
def streamed_training(table: StreamedTable, spec: FitSpec, *, holds_out: bool = True) -> Iterator[Training]:
    roles, ranks, notes = spec.roles.found_in(table.header), spec.ranks or ALONE, spec.notes
    if table.height == 0:
        raise InputError(f"{table.name} has no rows. Give a table with some.")
    source, positions = draw_sample(table, roles, spec.seed, ranks, spec.progress)
    notes(
        f"Streaming {table.height:,} rows and {source.frame.width:,} columns"
        f"{f' on {ranks.size} ranks' * (ranks.size > 1)}, into a linear model. "
        f"Types come from a sample of {len(positions):,} rows, and the encoders and the risk from its training rows."
    )
    for line in source.notes:
        notes(line)
    prepared = prepare(source, spec, min(len(positions) / table.height, 1.0))
    frame, rows = prepared.frame, prepared.rows(prepared.frame)
    if prepared.test is not None:
        both, sides = prepared.with_test()
        warn_of_early_test(both.times, sides, notes)
    split = LongSplit.of(frame, roles, spec.seed, has_test=prepared.test is not None or not holds_out)
    is_held = split.is_held(frame, positions[~np.logical_or(*unusable_rows(source.frame, roles))])
    if is_held.any():
        copies = with_copies(rows, roles.time, joins_ids=False).copies
        note_copies(
            copies,
            (np.flatnonzero(~is_held), np.flatnonzero(is_held)),
            lambda line: notes(f"{line} That is in the sample."),
        )
    attributes = prepared.grouping.attributes if prepared.grouping else {}
    strata = [name for name, each in attributes.items() if not each.cuts] or [roles.target] * bool(prepared.classes)
    split = split.measuring(
        frame.filter(is_held), table.height / len(source.frame), rows_in_memory(table, MEASURED_ROWS), strata
    )
    sample = varied(rows.take(np.flatnonzero(~is_held)), roles)
    encoder = ranks.gather(Encoder.fit(sample.features))[0]
    with closing(SpilledDesign(encoder.linear_width, True, ranks)) as design:
        spiller = Spiller(
            table, source, split, encoder, prepared.classes, prepared.grouping, None if holds_out else prepared.test
        )
        spilled = spiller.run(design, notes, spec.progress)
        held = _held_rows(spilled, prepared, split, design, notes) if holds_out else sample
        training = _Streamed(prepared, sample, held, notes, design, spilled.columns)
        training.encoder, training.rows_read = encoder, table.height
        training.again = partial(streamed_training, table, replace(spec, notes=Notes(None)), holds_out=False)
        yield training


class _Streamed(Training):
    """``design`` and ``columns`` hold this rank's training rows."""

    is_streamed = True
    again: Callable[[], AbstractContextManager[Training]]

    def __init__(
        self,
        prepared: Prepared,
        sample: Rows,
        held: Rows,
        log: Log,
        design: SpilledDesign,
        columns: dict[str, np.ndarray],
    ) -> None:
        self._design, self._columns, self.ranks = design, columns, design.ranks
        super().__init__(prepared, sample, held, log)
        self.rows, y = design.all_rows, columns["y"]
        self._least = self.ranks.extremes(torch.tensor(y, dtype=torch.float64))[0] if sample.classes is None else 0
        if sample.objective is not None and sample.objective.power is not None:
            self._targets = Targets(y, 0.0, 1.0)
        elif sample.classes is None:
            self._targets = Targets.of_numbers(sample.y, None, centred=True)._replace(values=y)
            y -= self._targets.centre
        else:
            self._targets = Targets(np.searchsorted(self._trained_classes(), y).astype(np.uint8), 0.0, 1.0)
        self._base = torch.from_numpy(columns["weights"]) if "weights" in columns else None
        total = None if self._base is None else self.ranks.total(self._base)
        if sample.subgroups is not None:
            self._labels = _subgroup_rows(columns.pop("subgroups"), sample.subgroups.names, total, self.ranks)
        if self._base is not None:
            self._base /= self.ranks.extremes(self._base)[1]
            self._base /= self.ranks.total(self._base)

    @property
    def never_negative(self) -> bool:
        return bool(self._least >= 0)

    def fit(self, kind: ModelKind, params: dict[str, Any]) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a fit to the sample is only the start
            estimator = self.ranks.gather(super().fit(kind, params))[0]
        if self.sample.classes is not None:
            estimator.classes_ = np.arange(len(self.sample.classes))
        labels = self._labels if params["risk"]._uses_subgroups else None
        return estimator._fit_from(estimator.coef_, self._design, self._targets, self._base, labels)

    @contextmanager
    def on_all_rows(self) -> Iterator[Training]:
        self._design.close()
        with self.again() as training:
            yield training

    def _trained_classes(self) -> np.ndarray:
        return np.unique(np.concatenate(self.ranks.gather(np.flatnonzero(np.bincount(self._columns["y"])))))


def _subgroup_rows(subgroups: np.ndarray, names: Sequence[str], total: float | None, ranks: RowRanks) -> SubgroupRows:
    """From each row's subgroup in each family, with cells that all ranks number alike."""
    if subgroups.shape[1] == 1 and min(ranks.gather(subgroups.min(initial=0))) >= 0:
        return SubgroupRows(torch.from_numpy(subgroups[:, 0]), None, total)
    codes, firsts = numbered(strata_of(len(subgroups), *subgroups.T))
    found = ranks.gather(subgroups[firsts])
    cells = Membership.of_families(np.concatenate(found), names)
    own = cells.codes[sum(map(len, found[: ranks.rank])) :][codes]
    return SubgroupRows(torch.from_numpy(own), torch.from_numpy(cells.links.astype(np.int64)), total)


def _held_rows(spilled: Spilled, prepared: Prepared, split: LongSplit, design: SpilledDesign, log: Log) -> Rows:
    test = prepared.test
    frame, roles = spilled.measured if test is None else test, split.roles
    if frame.is_empty():
        raise InputError("No row was held out. Give more rows or entities, or a table to test on with --test.")
    held = prepared.rows(frame)
    if test is None:
        every = design.all_rows + spilled.held_rows
        log(f"Held out {spilled.held_rows:,} of {every:,} rows ({split.how}). Nothing is fitted or chosen on them.")
    if split.rates is not None:
        log(f"The figures come from {len(held):,} of those, weighted to stand for all.")
        held = replace(held, weights=spilled.measuring_weights * (1.0 if held.weights is None else held.weights))
    if roles.id is None:
        return held
    trained_on = np.any(design.ranks.gather(np.isin(entity_keys(frame[roles.id]), spilled.columns.pop("ids"))), axis=0)
    return held.take(fresh_rows(np.flatnonzero(~trained_on), len(held), log))
