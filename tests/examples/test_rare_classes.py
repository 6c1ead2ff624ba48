"""The example runs from files to its table, on small images whose class is a bright row."""

from unittest.mock import Mock

import pytest
import torch
from torch import nn

import seawall as sw
from examples import rare_classes
from tests.support.images import write_images


def test_each_risk_learns_even_the_rare_classes(tmp_path, capsys, monkeypatch):
    write_images(tmp_path, "train", 2000)
    write_images(tmp_path, "t10k", 20)
    monkeypatch.setattr(rare_classes, "BATCH", 32)
    monkeypatch.setattr(rare_classes, "train", train := Mock(wraps=rare_classes.train))
    rare_classes.main(["--data", str(tmp_path), "--steps", "80"])
    assert tuple(call.args[0] for call in train.call_args_list) == rare_classes.RISKS
    output = capsys.readouterr()
    rows = [line.split()[:3] for line in output.out.splitlines()[1:]]
    assert rows == [[repr(risk), "100.0%", "100.0%"] for risk in rare_classes.RISKS]
    assert "100%" in output.err


@pytest.mark.parametrize("risk", rare_classes.RISKS, ids=repr)
def test_on_blank_images_it_learns_the_best_constant_for_its_risk(risk, monkeypatch):
    """Nothing tells the classes apart, so the mean is least at their shares, and the robust risks near even odds."""
    labels, images = (torch.arange(100) < 10).long(), torch.ones(100, 1, 10, 10)
    monkeypatch.setattr(rare_classes, "make_model", lambda: nn.Sequential(nn.Flatten(), nn.Linear(100, 2)))
    model = rare_classes.train(risk, images, labels, steps=150, seed=0, progress=False)

    def risk_of(share):
        losses = -torch.where(labels == 1, share, 1 - share).log()
        return risk(losses, subgroups=labels if isinstance(risk, sw.WorstSubgroup) else None)

    best = min(torch.linspace(0.02, 0.98, 49), key=risk_of)
    assert model(images[:1]).softmax(1)[0, 1].item() == pytest.approx(best.item(), abs=0.06)


def test_missing_data_is_named(tmp_path):
    with pytest.raises(SystemExit, match=r"train-images-idx3-ubyte\.gz is missing"):
        rare_classes.main(["--data", str(tmp_path)])
