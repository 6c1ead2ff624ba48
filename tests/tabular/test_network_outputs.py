"""A network's outputs as they come."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import seawall as sw


def classified(rows, classes=5, seed=0):
    """Logits that are right, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, classes))
    return torch.tensor(logits), torch.tensor((logits + rng.gumbel(size=logits.shape)).argmax(1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_logits_and_classes_that_do_not_occur(dtype):
    logits, y = classified(400)
    logits, y = (40 * logits).to(dtype).requires_grad_(), y.clamp(1, 3)
    figures = sw.audit(targets=y, logits=logits).figures()
    assert figures["mean_loss"] == pytest.approx(functional.cross_entropy(logits.double(), y).item())
    assert figures["accuracy"] == pytest.approx((logits.argmax(1) == y).double().mean().item())
    soft = logits.double() / 40
    by_probabilities = sw.audit(targets=y, predictions=soft.softmax(1), positive=4).figures()
    assert by_probabilities == pytest.approx(sw.audit(targets=y, logits=soft, positive=4).figures())


def test_one_logit_is_of_class_1():
    logits, y = classified(300, 2)
    single = logits[:, 1] - logits[:, 0]
    for each in (single, single[:, None]):
        report = sw.audit(targets=y.float(), logits=each, versus=logits, threshold=0.3)
        assert report.figures()["mean_loss"] == pytest.approx(
            functional.binary_cross_entropy_with_logits(single, y.double()).item()
        )
        assert report.overall.selection_rate.value == pytest.approx((single.sigmoid() >= 0.3).double().mean().item())
        assert report.versus[0].difference.value == pytest.approx(0, abs=1e-12)


def test_sequences_with_a_mask():
    logits, y = (each.unflatten(0, (60, 10)) for each in classified(600))
    mask, site = torch.arange(10) <= torch.arange(60)[:, None] % 10, np.array(["a", "b", "c"] * 20)
    losses = functional.cross_entropy(logits.transpose(1, 2), y, reduction="none")
    sequence = mask.nonzero()[:, 0].numpy()
    expected = sw.audit(losses[mask], subgroups=site[sequence], groups=sequence)
    described = pd.DataFrame({"site": site})
    for report in (
        sw.audit(losses.masked_fill(~mask, torch.nan), sample_weight=mask, subgroups=site, features=described),
        sw.audit(losses, sample_weight=mask.long(), subgroups=np.tile(site[:, None], 10)),
        sw.audit(targets=y.masked_fill(~mask, -100), logits=logits, subgroups=described),
    ):
        assert report.rows == mask.sum()
        for risk in (sw.Mean(), sw.WorstSubgroup()):
            assert vars(report.worst_case(risk)) == pytest.approx(vars(expected.worst_case(risk)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": [0, 1], "logits": [[0.2, 0.8], [0.5, 0.5]]}, "as probabilities do"),
        ({"targets": [0, 2], "logits": [[0.0, 3.0], [1.0, 2.0]]}, "from 0 to 1"),
        ({"targets": [0, 1], "logits": [[0.0, np.nan], [1.0, 2.0]]}, "not finite at row 0"),
        ({"targets": [0], "logits": [[0.0, 3.0], [1.0, 2.0]]}, "each of the 2 rows"),
        ({"losses": np.ones((4, 3)), "sample_weight": np.ones((4, 2))}, r"must be shaped \(4, 3\)"),
        ({"losses": np.ones((4, 3)), "subgroups": [0, 1]}, "each of the 4 sequences"),
        ({"losses": np.ones((4, 3)), "sample_weight": np.zeros((4, 3))}, "Every position is masked"),
    ],
)
def test_what_cannot_be_audited(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.audit(**options)


@pytest.mark.parametrize("seed", range(3))
def test_a_shift_that_is_spread_over_an_embedding(seed):
    old, same = torch.randn(2, 600, 100, generator=torch.Generator().manual_seed(seed)).bfloat16()
    assert not sw.shift(old, same).shifted
    report = sw.shift(old.float().numpy(), same + 0.1)
    assert report.shifted
    assert 0.57 < report.overlap < 0.8  # of two normals that are 1 apart, it is 0.62


def test_embeddings_that_cannot_be_compared():
    old = np.zeros((20, 3))
    for new, message in (
        (old[:, :2], "3 columns and new 2"),
        (old[None], "Pool or flatten"),
        ({"x0": old[:, 0]}, "two tables"),
    ):
        with pytest.raises(sw.InputError, match=message):
            sw.shift(old, new)


def test_sets_cover_each_subgroup():
    def rows(count, seed):
        """In the rare subgroup the model is far too sure."""
        logits, y = classified(count, seed=seed)
        is_rare = torch.arange(count) % 5 == 0
        return logits * torch.where(is_rare, 4, 1)[:, None], y, is_rare

    (logits, y, groups), (new, truth, new_groups) = rows(10_000, 0), rows(20_000, 1)

    def coverages(**options):
        inside = sw.conformal_sets(new, logits=logits, targets=y, **options)[np.arange(len(new)), truth]
        return inside.mean(), inside[new_groups].mean(), inside[~new_groups].mean()

    overall, rare, _ = coverages()
    assert (overall, rare < 0.8) == (pytest.approx(0.9, abs=0.012), True)
    assert coverages(subgroups=groups, new_subgroups=new_groups) == pytest.approx((0.9, 0.9, 0.9), abs=0.02)
    assert coverages(subgroups=groups)[1:] == pytest.approx((0.9, 1.0), abs=0.02)
    assert coverages(risk=sw.CVaR(tail=0.5))[0] == pytest.approx(0.95, abs=0.01)
    with pytest.raises(sw.InputError, match="at least 9 held-out rows in the subgroup"):
        sw.conformal_sets(new, logits=logits[:20], targets=y[:20], subgroups=groups[:20])


@pytest.mark.parametrize("is_flattened", [False, True])
def test_padding_is_left_out_in_every_form(is_flattened):
    logits = torch.randn(40, 6, 5, generator=torch.Generator().manual_seed(0))
    targets = (logits + logits.flip(0)).argmax(-1)
    targets[:, 4:] = -100
    error_rate = (logits.argmax(-1) != targets)[:, :4].double().mean().item()
    loss = functional.cross_entropy(logits.flatten(0, 1), targets.flatten()).item()
    if is_flattened:
        logits, targets = logits.flatten(0, 1), targets.flatten()
    assert sw.audit(targets=targets, logits=logits).figures()["mean_loss"] == pytest.approx(loss)
    by_labels = sw.audit(targets=targets, predictions=logits.argmax(-1))
    assert by_labels.figures()["mean_loss"] == pytest.approx(error_rate)
