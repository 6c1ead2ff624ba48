"""The example runs from files to its table."""

import torch
from torch import nn

from examples import perturbed_inputs
from tests.support.images import write_images


def test_each_method_learns(tmp_path, capsys):
    write_images(tmp_path, "train", 200)
    write_images(tmp_path, "t10k", 20)
    perturbed_inputs.main(["--data", str(tmp_path), "--steps", "25"])
    assert [line.split()[-3] for line in capsys.readouterr().out.splitlines()[1:]] == ["100.0%"] * 4


def test_the_attack_finds_a_linear_models_worst_move():
    model, images = nn.Sequential(nn.Flatten(), nn.Linear(4, 2)), torch.zeros(1, 1, 2, 2)
    towards = (model[1].weight[1] - model[1].weight[0]).detach()
    moved = perturbed_inputs.attacked(model, images, torch.tensor([0]))
    torch.testing.assert_close(moved.flatten(), perturbed_inputs.ATTACK * towards / towards.norm())
