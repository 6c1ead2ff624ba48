"""Whether a model has been harmed, since when, for whom, and what to do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from seawall._core import counted, listed, quoted
from seawall.report._answers import CERTAINTY, COST, NEXT, doubts_in
from seawall.report._numbers import number, percent, relative, share
from seawall.report._periods import Harm, Period
from seawall.report._sections import note_blocks
from seawall.report._timeline import drift_timeline, loss_timeline, requirement_timeline, subgroup_timeline
from seawall.report.blocks import Block, Grid, Overview, Plot, Report, as_json

_IN_OVERVIEW, _IN_TERMINAL, _MOST_HARMS = 6, 12, 2
_RECENT = 3  # periods with labels
_GOOD_NUMBER = 300  # of labels, for a period or for adapting


@dataclass(frozen=True, repr=False, kw_only=True)
class Monitoring(Report):
    """The result of `seawall.monitor`. It prints as tables, displays in a notebook and goes to `write_report`.

    Attributes:
        periods: Each with ``.start``, ``.rows``, ``.labelled``, ``.loss``, ``.forecast``, ``.coverage``, ``.shifted``
            and ``.alarm``, and the lists ``.columns``, ``.broken``, ``.subgroups`` and ``.requirements``.
        harms: Those whose alarms stand, each with ``.where``, ``.since``, ``.value``, ``.limit``, and ``.requirement``,
            which is None for a loss.
    """

    target: str
    every: str
    tolerance: float
    loss_name: str
    held_out_loss: float
    limit: float
    periods: Sequence[Period]
    harms: Sequence[Harm]
    notes: Sequence[str]
    _adapt_line: str
    _has_target: bool  # whether the log has that column

    @property
    def alarm(self) -> str | None:
        """The ISO date on which the first period with an alarm starts. That alarm need not stand any longer."""
        return next((each.start for each in self.periods if each.alarm), None)

    @property
    def standing(self) -> bool:
        """Whether an alarm stands at the end of the log."""
        return self.periods[-1].alarm

    @property
    def verdict(self) -> str:
        """The findings in a few sentences. Harm comes first."""
        return " ".join(filter(None, [self._of_harm(), self._of_labels(), self._of_faults(), self._of_drift()]))

    @property
    def next_step(self) -> str:
        """What to do now."""
        broken = dict.fromkeys(each.name for each in self.periods[-1].broken)
        mend = f"Check how {listed(broken, 3)} reaches the log, and mend that first if it is broken. " if broken else ""
        return mend + (self._step_after_harm() if self.standing else self._step_without_alarm())

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON's types, as `seawall monitor --json` prints it."""
        return as_json(self._blocks())

    def _step_after_harm(self) -> str:
        since = min(each.since for each in self.harms)
        lacking = _GOOD_NUMBER - sum(each.labelled for each in self._with_random_labels if each.start >= since)
        more = f"Label {lacking:,} more rows from {since} on, drawn at random. " if lacking > 0 else ""
        return f"{more}Adapt the model, and watch the new one on the rows that follow: {self._adapt_line}"

    def _step_without_alarm(self) -> str:
        last = self.periods[-1]
        lacking = min(_GOOD_NUMBER, last.rows) - last.labelled * last.random_labels
        if not last.random_labels:
            return f"Label {counted(lacking, 'row')} that are drawn at random, and look again with those labels alone."
        if lacking > 0:
            return f"Label {counted(lacking, 'more row')} from {last.start} on, drawn at random, and look again."
        if self._recent_loss > self.limit:
            return f"Check the recent rows for wrong labels or an unusual event, and look again next {self.every}."
        return f"Keep the model, and look again next {self.every}."

    @property
    def _with_random_labels(self) -> list[Period]:
        return [each for each in self.periods if each.loss is not None and each.random_labels]

    @property
    def _recent_loss(self) -> float:
        recent = self._with_random_labels[-_RECENT:]
        return sum(each.labelled * (each.loss or 0) for each in recent) / max(sum(each.labelled for each in recent), 1)

    def _of_harm(self) -> str:
        if self.standing:
            findings = "; ".join(map(self._in_words, self.harms[:_MOST_HARMS]))
            others = len(self.harms) - _MOST_HARMS
            more = f" The details list {counted(others, 'more alarm')}." if others > 0 else ""
            return f"The model has been harmed, and an alarm stands: {findings}.{more}"
        if not self._with_random_labels:
            return ""
        opening = "No alarm."
        if self.alarm is not None:
            opening = f"No alarm stands. One was raised in the {self.every} of {self.alarm}, and is over."
        since, loss = self._with_random_labels[-_RECENT:][0].start, self._recent_loss
        figures = (
            f"From {since} on the {self.loss_name} is {number(loss)}, against {number(self.held_out_loss)} held out"
        )
        if loss <= self.limit:
            return f"{opening} {figures} and a limit of {number(self.limit)}."
        return (
            f"{opening} {figures}. That is above its limit of {number(self.limit)}, but may still be chance or a few "
            "bad days."
        )

    def _in_words(self, harm: Harm) -> str:
        if harm.requirement is not None:
            return f"from {harm.since} on, '{harm.requirement}' fails in [{harm.where}], at {percent(harm.value)}"
        where = "of all rows" if harm.where == "all rows" else f"in [{harm.where}]"
        return (
            f"from {harm.since} on, the {self.loss_name} {where} is {number(harm.value)}, and its limit is "
            f"{number(harm.limit)}"
        )

    def _of_labels(self) -> str:
        last, labelled = self.periods[-1], [each for each in self.periods if each.labelled]
        if labelled and not labelled[-1].random_labels:
            return (
                "The latest labelled rows are not a random part of the log, as when only flagged rows get a label. "
                "Their loss need not be that of all rows, so they can show gross harm, but cannot rule harm out."
            )
        if last.labelled:
            return ""
        opening = "No row has a label" if self._has_target else f"The log has no column {quoted(self.target)}"
        if labelled:
            opening = f"No label is later than the {self.every} of {labelled[-1].start}"
        sentence = (
            f"{opening}, so a rise in the loss {'since then ' * bool(labelled)}can be neither shown nor ruled out."
        )
        if last.forecast is None:
            return sentence
        return (
            f"{sentence} The forecast for the last {self.every} is {number(last.forecast)}, against "
            f"{number(self.held_out_loss)} held out. It sees a change in the features, but none in how the target "
            "follows them."
        )

    def _of_faults(self) -> str:
        faults = ", ".join(f"{each.fault} in {quoted(each.name)}" for each in self.periods[-1].broken[:3])
        return faults and f"The last {self.every}'s data looks broken: it has {faults}."

    def _of_drift(self) -> str:
        count = sum(each.shifted for each in self.periods)
        if not count:
            return ""
        harmless = "" if self.standing else " Drift by itself is no alarm."
        return (
            f"Columns have drifted in {count} of {counted(len(self.periods), self.every)}, most of all "
            f"{listed(self._moved[:3])}.{harmless}"
        )

    @property
    def _moved(self) -> list[str]:
        totals = Counter[str]()
        for each in (each for period in self.periods for each in period.columns if each.shifted):
            totals[each.name] += round(1000 * each.distance)
        return [name for name, _ in totals.most_common()]

    def _overview(self) -> Overview:
        rows, first, last = sum(each.rows for each in self.periods), self.periods[0].start, self.periods[-1].start
        subject = (
            f"A model of {quoted(self.target)}, watched over {rows:,} rows, from the {self.every} of {first} to that "
            f"of {last}."
        )
        answers = {COST: self._price(), CERTAINTY: self._certainty() + doubts_in(self.notes), NEXT: self.next_step}
        grid = self._period_grid(_IN_OVERVIEW)
        return Overview(f"Monitoring of {self.target}", subject, self.verdict, answers, *self._main_plot(), grid)

    def _price(self) -> str:
        if self.standing:
            harm = self.harms[0]
            rows = counted(sum(each.rows for each in self.periods if each.start >= harm.since), "row")
            if harm.requirement is not None:
                return f"The model has decided {rows} since that requirement began to fail."
            return (
                f"That loss is {relative(harm.value, harm.limit)} its limit, and the model has predicted {rows} in all "
                "since."
            )
        if not self._with_random_labels:
            return "That is not known without random labels."
        return f"The recent loss is {relative(self._recent_loss, self.held_out_loss)} the held-out loss."

    def _certainty(self) -> str:
        labels = f"The log has {counted(sum(each.labelled for each in self.periods), 'label')}."
        if not self.standing:
            return f"{labels} Small or recent harm takes more labels to show, so the lack of an alarm is no proof."
        calm = [at for at, each in enumerate(self.periods) if not each.alarm]
        raised = self.periods[calm[-1] + 1 if calm else 0].start
        return (
            f"{labels} They raised the alarm in the {self.every} of {raised}. Without harm, the chance of any alarm "
            "in two years is under 5%."
        )

    @property
    def _plotted_harm(self) -> Harm | None:
        """The first harm, unless that is to the loss of all rows. The overview then plots that loss."""
        harm = self.harms[0] if self.harms else None
        return None if harm is None or (harm.requirement is None and harm.where == "all rows") else harm

    def _main_plot(self) -> tuple[Plot, str]:
        """And its caption."""
        harm = self._plotted_harm
        if harm is None:
            return self._loss_plot()
        if harm.requirement is not None:
            plot = requirement_timeline(self.periods, harm.requirement, harm.limit)
            return plot, f"The worst figure under '{harm.requirement}' in each {self.every}."
        place = [each.name for each in self.periods[-1].subgroups].index(harm.where)
        return subgroup_timeline(self.periods, place), f"The loss in [{harm.where}] in each {self.every}."

    def _loss_plot(self) -> tuple[Plot, str]:
        caption = (
            f"The loss of all rows in each {self.every}. Its limit is "
            f"{share(round(self.limit / self.held_out_loss - 1, 3))} above the held-out loss. Shading marks any alarm: "
            "of all rows, a subgroup or a requirement."
        )
        return loss_timeline(self.periods, self.loss_name, self.held_out_loss, self.limit), caption

    def _blocks(self) -> list[Block]:
        keys = "verdict alarm standing next_step every tolerance loss_name held_out_loss limit harms periods"
        data, (plot, caption) = {key: getattr(self, key) for key in keys.split()}, self._loss_plot()
        plots = [] if self._plotted_harm is None else [plot]
        grid, latest = self._period_grid(len(self.periods)), self._period_grid(_IN_TERMINAL)
        return [
            *self._harm_blocks(),
            Block(grid.title, "", plots, caption * len(plots), grid, summary=latest, data=data),
            *self._subgroup_blocks(),
            *self._drift_blocks(),
            *note_blocks(self.notes),
        ]

    def _period_grid(self, latest: int) -> Grid:
        requirements = [each.requirement for each in self.periods[0].requirements]
        rows = [
            [
                each.start,
                f"{each.rows:,}",
                f"{each.labelled:,}",
                *("" if value is None else number(value) for value in (each.loss, each.forecast)),
                *(
                    "" if value is None else percent(value)
                    for value in (each.coverage, *(one.value for one in each.requirements))
                ),
                ", ".join(_marks_of(each, self.limit)),
            ]
            for each in self.periods[-latest:]
        ]
        header = ["from", "rows", "labelled", "loss", "forecast", "coverage", *requirements, ""]
        title = f"Each {self.every}" if latest >= len(self.periods) else f"The last {latest} {self.every}s"
        return Grid(title, header, rows, "The coverage is that of the model's 90% intervals or sets.")

    def _harm_blocks(self) -> Iterator[Block]:
        rows = [
            [
                each.requirement or self.loss_name,
                each.where,
                each.since,
                *map(percent if each.requirement else number, (each.value, each.limit)),
            ]
            for each in self.harms
        ]
        if rows:
            grid = Grid("The alarms that stand", ["", "in", "seems to start", "since then", "limit"], rows)
            yield Block(grid.title, grid=grid, summary=grid._replace(rows=rows[:_IN_TERMINAL]))

    def _subgroup_blocks(self) -> Iterator[Block]:
        """The worst is one with an alarm, or else the nearest to its limit. The overview may show it already."""
        ranks = {}
        for place, last in enumerate(self.periods[-1].subgroups):
            figures = [each.subgroups[place] for each in self.periods]
            labelled = sum(each.labelled for each in figures)
            if last.limit and labelled:
                ranks[place] = (
                    last.alarm,
                    sum(each.labelled * (each.loss or 0) for each in figures) / labelled / last.limit,
                )
        if ranks and (self._plotted_harm is None or self._plotted_harm.requirement is not None):
            place = max(ranks, key=ranks.__getitem__)
            text = f"{self.periods[-1].subgroups[place].name} has the highest loss for its limit."
            yield Block("The worst subgroup", text, [subgroup_timeline(self.periods, place)])

    def _drift_blocks(self) -> Iterator[Block]:
        if self._moved:
            caption = (
                "A distance is the largest change from the training rows in the share of rows below a value, or within "
                "a set of labels. White is within chance."
            )
            yield Block("The columns that moved", "", [drift_timeline(self.periods, self._moved)], caption)


def _marks_of(period: Period, limit: float) -> list[str]:
    causes = [each.name for each in period.subgroups if each.alarm]
    causes += [each.requirement for each in period.requirements if each.alarm]
    alarm = f"ALARM [{causes[0]}]" if causes and (period.loss or 0.0) <= limit else "ALARM"
    marks = {alarm: period.alarm, "drift": period.shifted, "labels not random": not period.random_labels}
    return [
        *(mark for mark, applies in marks.items() if applies),
        *(f"{each.fault} in {quoted(each.name)}" for each in period.broken[:2]),
    ]
