"""The README's plot, from the demo's fit: python -m benchmarks.demo_plot"""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import seawall as sw
from seawall.tabular.fit._demo import SUBGROUPS, TARGET, write_demo_table

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = sw.fit_table(write_demo_table(Path(folder)), target=TARGET, subgroups=SUBGROUPS).report
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes, groups = figure.subplots(), [each for each in report.ordinary.subgroups if each.rows >= 30]
    groups = groups[:5] + sorted(groups[5:], key=lambda each: -each.rows)[:2]  # the worst, and the largest
    for label, audit, shift, colour in (
        ("ordinary", report.ordinary, -0.2, "#9aa3ad"),
        ("robust", report.robust, 0.2, "#0b62a4"),
    ):
        accuracy = {each.name: 100 * (1 - each.error_rate.value) for each in audit.subgroups}
        bars = axes.barh(
            np.arange(len(groups)) + shift, [accuracy[each.name] for each in groups], 0.4, color=colour, label=label
        )
        axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.set_yticks(range(len(groups)), [f"{each.name}\n({each.rows:,} rows)" for each in groups])
    axes.set(xlabel="held-out accuracy on Adult, %", xlim=(0, 105), ylim=(len(groups) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig("docs/figures/demo.png", dpi=110)
