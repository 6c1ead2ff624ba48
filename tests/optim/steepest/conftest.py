import pytest
import torch
from torch import nn

from tests.support.rules import RULES


class Regression:
    """A small network and a task for it. Batch t is always the same, so that runs can be compared."""

    def __init__(self, *middle, dtype=torch.float32, scale=1.0):
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Linear(6, 20), *middle, nn.Tanh(), nn.Linear(20, 2)).to(dtype)
        self.inputs = torch.randn(512, 6).to(dtype)
        self.targets = self.inputs[:, :2].sin() + self.inputs[:, 2:4]
        self.scale, self.calls = scale, 0

    def loss(self, rows=slice(None)):
        return nn.functional.mse_loss(self.model(self.inputs[rows]), self.targets[rows])

    def closure(self, optimizer, step):
        def evaluate():
            self.calls += 1
            optimizer.zero_grad()
            total = 0.0
            for rows in torch.randint(512, (3, 32), generator=torch.Generator().manual_seed(step)):
                loss = self.scale * self.loss(rows) / 3
                loss.backward()
                optimizer.observe()
                total += loss.item()
            return total

        return evaluate

    def train(self, optimizer, steps):
        for step in steps:
            optimizer.step(self.closure(optimizer, step))

    def weights(self):
        return nn.utils.parameters_to_vector(self.model.parameters()).detach()


@pytest.fixture
def regression():
    return Regression


@pytest.fixture(params=RULES, ids=repr)
def rule(request):
    """Every rule, with its constants measured."""
    return request.param


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
