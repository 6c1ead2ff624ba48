"""Two models on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from seawall.evaluation import Z95, Estimate, Sample, paired_gain
from seawall.risks import Risk


@dataclass(frozen=True)
class Difference:
    """The audited model's figure less the other's. The rows are paired, so it is known far better than either."""

    name: str
    model: float
    other: float
    difference: Estimate


def differences(first: Sample, second: Sample, risks: Mapping[str, Risk]) -> list[Difference]:
    found = []
    for name, risk in risks.items():
        value, error, rows = paired_gain(first, second, risk)
        own, reach = float(first.worst_case(risk).value), Z95 * error
        found.append(Difference(name, own, own - value, Estimate(value, value - reach, value + reach, rows)))
    return found
