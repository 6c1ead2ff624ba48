import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import seawall as sw
from seawall._core.ranks import Ranks
from tests.support.ranks import on_ranks

LABELS = torch.tensor([2] * 90 + [0] * 9 + [1])


def test_subgroups_are_drawn_evenly_and_their_rows_in_turn():
    batches = list(DataLoader(range(100), 50, sampler=sw.SubgroupSampler(LABELS, num_samples=270)))
    rows = torch.cat(batches)
    assert LABELS[rows].bincount().tolist() == pytest.approx([90] * 3, abs=1)
    assert len(rows[rows < 90].unique()) >= 89


def test_the_order_follows_the_seed_and_the_epoch():
    sampler = sw.SubgroupSampler(LABELS)
    first = list(sampler)
    assert len(first) == len(sampler) == 100
    assert first == list(sw.SubgroupSampler([str(each) for each in LABELS])) != list(sw.SubgroupSampler(LABELS, seed=1))
    sampler.set_epoch(1)
    assert list(sampler) != first


def test_ranks_divide_one_draw(monkeypatch):
    parts = []
    for rank in range(2):
        monkeypatch.setattr(Ranks, "of", lambda rank=rank: Ranks(None, rank, 2))
        parts.append(list(sw.SubgroupSampler(np.arange(200) % 2, num_samples=149)))
    assert len(parts[0]) == len(parts[1]) == 75
    assert not set(parts[0]) & set(parts[1])


def draw_early_and_late(early):
    return len(early), list(early), list(sw.SubgroupSampler(LABELS))


def test_a_sampler_that_was_built_before_the_process_group_divides_the_draw():
    first, second = on_ranks(draw_early_and_late, sw.SubgroupSampler(LABELS))
    for length, early, late in (first, second):
        assert (length, len(early), early) == (50, 50, late)
    assert not {row for row in first[1] if row < 90} & set(second[1])


def test_overlapping_subgroups_get_even_draws():
    rows = np.array(list(sw.SubgroupSampler(sw.Subgroups(np.arange(100)[:, None] < [1, 100]), num_samples=200)))
    assert (rows == 0).sum() == 101


def test_following_a_criterion_does_not_apply_its_weights_twice():
    means = torch.tensor([2.0, 1.0, 0.0])
    criterion = sw.OnlineRisk(sw.WorstSubgroup(penalty=1), n_subgroups=3)
    masses, counts = [], []
    for labels in DataLoader(LABELS, 32, sampler=sw.SubgroupSampler(LABELS, criterion=criterion, num_samples=32 * 900)):
        losses = means[labels].requires_grad_()
        criterion(losses, subgroups=labels).backward()
        masses.append(labels.bincount(losses.grad, 3))
        counts.append(labels.bincount(minlength=3) / 32)
    wanted = means.softmax(0)
    torch.testing.assert_close(torch.stack(masses[600:]).mean(0), wanted, rtol=0, atol=0.02)
    torch.testing.assert_close(torch.stack(counts[600:]).mean(0), 0.8 * wanted + 0.2 / 3, rtol=0, atol=0.02)


@pytest.mark.parametrize(
    ("subgroups", "options", "message"),
    [
        ([], {}, "one label for each row"),
        ([0, None], {}, "missing labels"),
        (["a", "b"], {"criterion": sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=2)}, "must be its labels"),
        ([0, 1], {"criterion": sw.WorstSubgroup()}, "an OnlineRisk with n_subgroups"),
    ],
)
def test_bad_input_is_refused(subgroups, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.SubgroupSampler(subgroups, **options)
