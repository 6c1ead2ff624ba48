"""The manual's three kinds of LightningModule, and the plain loop that each must equal."""

from functools import partial

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import seawall as sw
from seawall.integrations.lightning import double_step

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


def make_batches(count=48, size=8):
    generator = torch.Generator().manual_seed(1)
    inputs = torch.randn(count, 3, generator=generator, dtype=torch.float64)
    subgroups = torch.randint(3, (count,), generator=generator)
    rows = TensorDataset(inputs, inputs[:, 0] * (1 + subgroups), subgroups)
    return DataLoader(rows, batch_size=size, generator=generator)  # its own, so that dropout's stream is left alone


class Automatic(lightning.LightningModule):
    """Lightning calls backward and steps."""

    def __init__(self, make_optimizer, risk=None, *, dropout=0.2, normalise=True, chunks=1):
        super().__init__()
        torch.manual_seed(0)
        norm = nn.BatchNorm1d(6) if normalise else nn.Identity()
        self.net = nn.Sequential(nn.Linear(3, 6), nn.Tanh(), norm, nn.Dropout(dropout), nn.Linear(6, 1)).double()
        by_subgroup = isinstance(risk, sw.WorstSubgroup)
        self.criterion = sw.OnlineRisk(risk or sw.Mean(), n_subgroups=3 if by_subgroup else None)
        self.make_optimizer, self.n_chunks = make_optimizer, chunks

    def losses(self, inputs, targets, _):
        return (self.net(inputs)[:, 0] - targets).square()

    def loss(self, *batch):
        return self.criterion(self.losses(*batch), subgroups=batch[2] if self.criterion.n_subgroups else None)

    def chunks(self, batch):
        return zip(*(column.chunk(self.n_chunks) for column in batch), strict=True)

    def training_step(self, batch):
        return self.loss(*batch)

    def configure_optimizers(self):
        optimizer = self.make_optimizer(self.parameters())
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.1, 12)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


class Manual(Automatic):
    """The module steps, with a closure over all the chunks of a batch."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.automatic_optimization = False

    def training_step(self, batch):
        self.take_step(batch)
        self.lr_schedulers().step()

    def take_step(self, batch):
        optimizer = self.optimizers()

        def closure():
            optimizer.zero_grad()
            for chunk in self.chunks(batch):
                self.manual_backward(self.loss(*chunk) / self.n_chunks)
                optimizer.observe()

        optimizer.step(closure)

    def configure_optimizers(self):
        optimizers, schedules = super().configure_optimizers()
        return optimizers, [schedules[0]["scheduler"]]


class Double(Manual):
    def take_step(self, batch):
        double_step(self, [partial(self.losses, *chunk) for chunk in self.chunks(batch)])


def fit(module, batches, *, validation=None, checkpoint=None, **settings):
    defaults = {"max_epochs": 2, "enable_checkpointing": False}
    if validation is not None:
        module.validation_step = lambda batch: module.loss(*batch)
    trainer = lightning.Trainer(**QUIET | defaults | settings)
    trainer.fit(module, batches, validation, ckpt_path=checkpoint, weights_only=True)
    return trainer


def plain_loop(module, batches, *, epochs=2):
    """Train the module's network with no Trainer."""
    optimizer = module.make_optimizer(module.parameters())
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.1, 12)

    def closure(batch):
        optimizer.zero_grad()
        for chunk in module.chunks(batch):
            (module.loss(*chunk) / module.n_chunks).backward()
            if isinstance(optimizer, sw.optim.DROSD):
                optimizer.observe()

    for batch in [batch for _ in range(epochs) for batch in batches]:
        if isinstance(module, Double):
            optimizer.step([partial(module.losses, *chunk) for chunk in module.chunks(batch)])
        elif isinstance(module, Manual):
            optimizer.step(partial(closure, batch))
        else:
            closure(batch)
            optimizer.step()
        schedule.step()
    return module
