"""Laws that every risk obeys, on seeded random inputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.risks import NOT_CONVEX, RISKS, labels_for

every_risk = pytest.mark.parametrize("risk", RISKS + NOT_CONVEX, ids=repr)
seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)


@st.composite
def batches(draw):
    loss = st.one_of(st.floats(-50, 50), st.sampled_from([0.0, 1.0]))
    rows = draw(st.lists(st.tuples(loss, st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=20))
    losses, weights, labels = zip(*rows, strict=True)
    return torch.tensor(losses, dtype=torch.float64), torch.tensor((1, *weights[1:])), torch.tensor(labels)


def value(risk, losses, weights, labels):
    return risk(losses, sample_weight=weights, **labels_for(risk, labels)).item()


@every_risk
@seeded
@given(batch=batches(), shift=st.floats(-1e6, 1e6))
def test_a_shift_of_the_losses_shifts_the_risk(risk, batch, shift):
    losses, *rest = batch
    assert value(risk, losses + shift, *rest) == pytest.approx(value(risk, *batch) + shift, abs=1e-8)


@every_risk
@seeded
@given(batch=batches(), exponent=st.floats(-12, 12))
def test_scaling_losses_and_penalty_scales_the_risk(risk, batch, exponent):
    losses, *rest = batch
    scale = 10**exponent
    scaled = risk.replace(penalty=risk.penalty * scale) if getattr(risk, "penalty", None) else risk
    assert value(scaled, losses * scale, *rest) / scale == pytest.approx(value(risk, *batch), abs=1e-10)


@every_risk
@seeded
@given(batch=batches(), rise=st.floats(0, 10))
def test_a_larger_loss_never_lowers_the_risk(risk, batch, rise):
    losses, *rest = batch
    raised = losses.clone()
    raised[0] += rise
    assert -1e-10 <= value(risk, raised, *rest) - value(risk, *batch) <= rise + 1e-10


@every_risk
@seeded
@given(batch=batches())
def test_integer_weights_equal_repeated_rows(risk, batch):
    losses, weights, labels = batch
    repeated = value(risk, losses.repeat_interleave(weights), None, labels.repeat_interleave(weights))
    assert value(risk, *batch) == pytest.approx(repeated, abs=1e-10)


@every_risk
@seeded
@given(batch=batches(), dtype=st.sampled_from([torch.float32, torch.float64]))
def test_probabilities_are_a_distribution_on_the_unmasked_rows(risk, batch, dtype):
    losses, weights, labels = batch
    worst = risk.worst_case(losses.to(dtype), sample_weight=weights, **labels_for(risk, labels))
    assert worst.probabilities.sum().item() == pytest.approx(1, abs=30 * torch.finfo(dtype).eps)
    assert (worst.probabilities >= 0).all()
    assert (worst.probabilities[weights == 0] == 0).all()
    assert losses[weights > 0].min() - 1e-4 <= worst.value <= losses[weights > 0].max() + 1e-4


@every_risk
def test_precision_and_container_do_not_matter(risk):
    losses = np.random.default_rng(0).exponential(size=50).astype(np.float32)
    weights, labels = np.arange(50) % 4, np.arange(50) % 3
    wanted = value(risk, *map(torch.tensor, (losses.astype(float), weights, labels)))
    for container in (torch.tensor, np.asarray, np.ndarray.tolist, pd.Series, pl.Series):
        assert value(risk, *map(container, (losses, weights, labels))) == pytest.approx(wanted, rel=2e-6)
        assert value(risk, *map(container, (losses.astype(float), weights / 7, labels))) == pytest.approx(wanted, 1e-12)
