"""Lightning takes the steps of a plain loop, counts them, and resumes exactly."""

from functools import partial

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins import MixedPrecision
from torch.utils.data import DataLoader

import seawall as sw
from seawall import optim
from seawall.integrations.lightning import SubgroupAccuracy, double_step, log_subgroups
from tests.support.lightning import QUIET, Automatic, Double, Manual, fit, make_batches, plain_loop

ADAM = partial(torch.optim.Adam, lr=0.02)
BALL = partial(optim.DROSD, rule=optim.WassersteinBall())
DOUBLE_SGD = partial(optim.DoubleSGD, risk=sw.CVaR(tail=0.3), lr=0.02)

MODULES = {
    "tail": partial(Automatic, ADAM, sw.CVaR(tail=0.3)),
    "subgroups": partial(Automatic, ADAM, sw.WorstSubgroup()),
    "drosd, automatic": partial(Automatic, optim.DROSD, sw.Chi2(radius=0.3)),
    "drosd, manual": partial(Manual, BALL, sw.WorstSubgroup(), chunks=2),
    "double sgd": partial(Double, DOUBLE_SGD),
    "spider": partial(Double, partial(optim.DoubleSpider, risk=sw.Chi2(penalty=1), lr=0.02, period=4), chunks=2),
    "momentum": partial(Double, partial(optim.DoubleMomentum, risk=sw.KL(penalty=2), lr=0.02, dual_lr=0.1), chunks=2),
}


def assert_same(module, expected):
    """Weights, BatchNorm's statistics and the criterion's state."""
    torch.testing.assert_close(module.state_dict(), expected.state_dict(), rtol=0, atol=0)
    assert not torch.allclose(module.net[0].weight, Automatic(ADAM).net[0].weight, atol=1e-3)


@pytest.mark.parametrize("name", MODULES)
def test_training_equals_a_plain_loop_and_validation_moves_nothing(name):
    trainer = fit(MODULES[name](), make_batches(), validation=make_batches(16))
    assert trainer.global_step == 12
    assert_same(trainer.lightning_module, plain_loop(MODULES[name](), make_batches()))


@pytest.mark.parametrize("name", MODULES)
def test_a_resumed_run_equals_an_unbroken_one(name, tmp_path):
    make = partial(MODULES[name], dropout=0.0)  # Lightning saves no random state

    def train(folder, checkpoint=None):
        saver = ModelCheckpoint(tmp_path / folder, "{epoch}", save_top_k=-1)
        return fit(make(), make_batches(), checkpoint=checkpoint, callbacks=saver, enable_checkpointing=True)

    unbroken = train("unbroken")
    with pytest.warns(UserWarning, match="The dirpath has changed"):
        resumed = train("resumed", tmp_path / "unbroken/epoch=0.ckpt")
    assert_same(resumed.lightning_module, unbroken.lightning_module)


class Observing(Automatic):
    def on_after_backward(self):
        self.optimizers().observe()


@pytest.mark.parametrize(
    "make",
    [
        partial(Automatic, ADAM, sw.CVaR(tail=0.3)),
        partial(Observing, partial(optim.DROSD, rule=optim.WassersteinBall(smoothness=20.0)), sw.WorstSubgroup()),
        partial(Automatic, optim.DROSD),
    ],
    ids=["adam", "measured noise", "measured curvature"],
)
def test_lightnings_accumulation_equals_a_plain_loop(make):
    trainer = fit(make(), make_batches(size=8), accumulate_grad_batches=2)
    assert_same(trainer.lightning_module, plain_loop(make(chunks=2), make_batches(size=16)))


def test_a_separate_batch_for_the_threshold_reaches_the_optimizer():
    other = next(iter(make_batches(20, 20)))

    class Separate(Double):
        def take_step(self, batch):
            self.value = double_step(self, partial(self.losses, *batch), dual_loss_fn=partial(self.losses, *other))

    trained = fit(Separate(DOUBLE_SGD), make_batches(), max_steps=1).lightning_module
    expected = Double(DOUBLE_SGD)
    batch = next(iter(make_batches()))
    step = DOUBLE_SGD(expected.parameters()).step
    assert trained.value == step(partial(expected.losses, *batch), dual_loss_fn=partial(expected.losses, *other))
    assert_same(trained, expected)


def single(batches):
    return DataLoader([[x.float(), y.float(), subgroups] for x, y, subgroups in batches], batch_size=None)


@pytest.mark.parametrize("name", ["tail", "drosd, automatic", "drosd, manual", "spider"])
def test_bf16_stays_close_to_single_precision(name):
    half, full = (
        fit(MODULES[name]().float(), single(make_batches()), precision=precision, max_epochs=1).lightning_module
        for precision in ("bf16-mixed", "32-true")
    )
    first = MODULES[name]().float().net[0].weight
    assert 0 < (half.net[0].weight - full.net[0].weight).norm() < 0.3 * (full.net[0].weight - first).norm()


def scaled():
    return MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=8.0))


def test_a_loss_scaler_serves_drosd_and_the_double_step_says_that_it_cannot():
    batches = single(make_batches())
    fixed = Automatic(partial(optim.DROSD, rule=optim.FixedLength(0.02)), sw.CVaR(tail=0.3)).float()
    assert fit(fixed, batches, plugins=scaled()).optimizers[0].diagnostics["step"] == 12
    assert fit(Automatic(optim.DROSD).float(), batches, plugins=scaled()).optimizers[0].diagnostics["step"] == 12
    with pytest.raises(sw.InputError, match="cannot scale its losses"):
        fit(Double(DOUBLE_SGD).float(), batches, plugins=scaled())


def test_double_step_names_what_is_wrong():
    with pytest.raises(sw.InputError, match=r"must be one DoubleSGD.*got \['Adam'\]"):
        fit(Double(ADAM), make_batches())
    module = Double(DOUBLE_SGD)
    module.trainer, module.automatic_optimization = lightning.Trainer(**QUIET), True
    with pytest.raises(sw.InputError, match="automatic_optimization = False"):
        double_step(module, lambda: None)


def test_subgroups_are_logged_and_their_worst_accuracy_stops_training():
    class Logging(Automatic):
        accuracy = SubgroupAccuracy("abc")

        def training_step(self, batch):
            loss = self.loss(*batch)
            log_subgroups(self, self.criterion, "abc")
            return loss

        def validation_step(self, batch):
            self.accuracy.update(batch[1] > 0, batch[2])

        def on_validation_epoch_end(self):
            self.accuracy.log(self)

    module, batches = Logging(ADAM, sw.WorstSubgroup()), make_batches()
    stop = lightning.pytorch.callbacks.EarlyStopping("val_worst_subgroup_accuracy", mode="max", patience=1)
    trainer = lightning.Trainer(**QUIET, max_epochs=5, enable_checkpointing=False, callbacks=[stop])
    trainer.fit(module, batches, batches)
    _, targets, subgroups = batches.dataset.tensors
    logged = trainer.callback_metrics
    assert trainer.current_epoch == 2
    assert logged["val_worst_subgroup_accuracy"] == pytest.approx(
        min((targets[subgroups == each] > 0).double().mean() for each in range(3))
    )
    assert logged["subgroup_weight/c"] == pytest.approx(module.criterion.subgroup_weights[2])


@pytest.mark.parametrize("callback", [ModelCheckpoint, lightning.pytorch.callbacks.EarlyStopping])
def test_a_callback_that_would_seek_the_least_accuracy_is_refused(callback):
    module = Automatic(ADAM, sw.WorstSubgroup())
    quiet = QUIET | {"enable_checkpointing": True}
    module.trainer = lightning.Trainer(**quiet, callbacks=[callback(monitor="val_worst_subgroup_accuracy")])
    with pytest.raises(sw.InputError, match='Give it mode="max"'):
        SubgroupAccuracy("abc").log(module)
