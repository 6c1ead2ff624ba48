"""The sorted route for small batches gives what the general one does."""

import pytest
import torch

import seawall as sw
from seawall.risks.sets import _closed_forms

RISKS = [
    *(sw.Chi2(radius=radius) for radius in (0.01, 0.5, 2, 40)),
    *(sw.Chi2(penalty=penalty) for penalty in (1e-3, 0.1, 1, 10)),
    *(sw.CVaR(tail=tail, penalty=penalty) for tail in (0.01, 0.25, 0.9) for penalty in (0.02, 1)),
]


@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_it_equals_the_general_route(risk, monkeypatch):
    generator = torch.Generator().manual_seed(0)
    draws = [torch.empty(size, dtype=torch.float64).exponential_(generator=generator) for size in (2, 3, 8, 64, 256)]
    batches = [each for losses in draws for each in (losses, losses.round(), losses + 1e6, losses**4, -losses)]
    quick = [risk.worst_case(losses) for losses in batches]
    monkeypatch.setattr(_closed_forms, "_SMALL_BATCH", 0)
    for found, expected in zip(quick, map(risk.worst_case, batches), strict=True):
        torch.testing.assert_close(found.value, expected.value, rtol=1e-10, atol=1e-10)
        torch.testing.assert_close(found.probabilities, expected.probabilities, rtol=1e-7, atol=1e-9)
