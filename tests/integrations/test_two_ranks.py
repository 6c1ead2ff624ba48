"""Both frameworks on two real ranks give what a plain loop gives on the joined batches. One launch serves all."""

import os
import pkgutil
import warnings
from functools import partial

import pytest
import torch
from torch import distributed
from torch.utils.data import DataLoader

import seawall as sw
from seawall import optim
from tests.support import language, lightning
from tests.support.ranks import on_ranks

TEXTS = language.make_texts(32)  # the last step has two micro-batches
HELD_OUT = TEXTS[:21]  # the ranks' last batches are filled with repeated rows
JOINED = partial(language.plain_loop, TEXTS, batch=4)
BY_RANK = [TEXTS[row] for row in sorted(range(len(TEXTS)), key=lambda row: (row // 12, row // 2 % 2))]
TRAINERS = {
    "domains": (language.sgd, sw.WorstSubgroup(penalty=0.1)),
    "drosd": (optim.DROSD, sw.CVaR(tail=0.3)),
    "spider": (lambda model: optim.DoubleSpider(model.parameters(), sw.Chi2(penalty=1), lr=0.1, period=2), None),
}
NOISY = (lambda model: optim.DROSD(model, optim.WassersteinBall()), sw.WorstSubgroup())
MODULES = {
    "subgroups": partial(lightning.Automatic, partial(torch.optim.Adam, lr=0.02), sw.WorstSubgroup()),
    "drosd": partial(lightning.Manual, optim.DROSD, sw.CVaR(tail=0.3)),
    "spider": partial(lightning.Double, partial(optim.DoubleSpider, risk=sw.Chi2(penalty=1), lr=0.02, period=4)),
}
SAME_ON_ANY_SPLIT = {"dropout": 0.0, "normalise": False}


def make_trainer(folder, make_optimizer, risk, **settings):
    settings |= {"logging_steps": 1, "ddp_find_unused_parameters": False}
    return language.make_trainer(folder, TEXTS, make_optimizer, risk=risk, settings=settings, **language.BY_DOMAIN)


def train_everything(folder, filters):
    rank = distributed.get_rank()
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "OMP_NUM_THREADS": 1}
    # As torchrun sets them. The ranks are joined already, so the address is not used.
    os.environ.update({key: str(value) for key, value in ranks.items()}, MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
    for line in filters:
        action, *rest = line.split(":")
        warnings.filterwarnings(action, *rest[:1], *map(pkgutil.resolve_name, rest[1:]))
    results = {}
    for name, case in TRAINERS.items():
        trainer = make_trainer(folder, *case)
        trainer.train()
        results["trainer", name] = trainer.model.state_dict(), language.logged_losses(trainer)
    results["metrics"] = make_trainer(folder, *TRAINERS["drosd"]).evaluate(HELD_OUT)

    unbroken, resumed = make_trainer(folder, *NOISY, save_strategy="steps", save_steps=1), make_trainer(folder, *NOISY)
    unbroken.train()
    distributed.barrier()
    resumed.train(str(folder / "checkpoint-1"))
    results["unbroken"], results["resumed"] = unbroken.model.state_dict(), resumed.model.state_dict()

    # Unequal shards: 3 rows and 5.
    shards = [[column.tensor_split([3])[rank] for column in batch] for batch in lightning.make_batches()]
    for name, make in MODULES.items():
        module, batches = make(**SAME_ON_ANY_SPLIT), DataLoader(shards, batch_size=None)
        lightning.fit(module, batches, devices=2, strategy="ddp", use_distributed_sampler=False)
        results["lightning", name] = module.net.state_dict()
    return results


@pytest.fixture(scope="module")
def ranks(tmp_path_factory, pytestconfig):
    return on_ranks(train_everything, tmp_path_factory.mktemp("ranks"), pytestconfig.getini("filterwarnings"))


def test_the_trainer_equals_one_process(ranks):
    for name, case in TRAINERS.items():
        # A criterion joins each pair of micro-batches; a double step joins one rank's chunks to the other's.
        loop = partial(language.plain_loop, BY_RANK, accumulation=6) if name == "spider" else JOINED
        model, losses = loop(*case)
        for results in ranks:
            weights, logged = results["trainer", name]
            torch.testing.assert_close(weights, model.state_dict(), rtol=0, atol=1e-8)
            assert logged == pytest.approx(losses, rel=1e-5)

    losses, mask = language.token_losses(language.make_model(), HELD_OUT)
    for results in ranks:
        assert results["metrics"]["eval_loss"] == pytest.approx(losses[mask].mean().item())
        assert results["metrics"]["eval_risk"] == pytest.approx(sw.CVaR(tail=0.3)(losses[mask]).item())


def test_the_trainer_resumes_exactly_from_what_the_first_rank_saved(ranks):
    for results in ranks:
        torch.testing.assert_close(results["resumed"], ranks[0]["unbroken"], rtol=0, atol=0)
    assert not torch.equal(ranks[0]["unbroken"]["lm_head.weight"], language.make_model().lm_head.weight)


def test_lightning_equals_one_process(ranks):
    for name, make in MODULES.items():
        expected = lightning.plain_loop(make(**SAME_ON_ANY_SPLIT), lightning.make_batches()).net.state_dict()
        for results in ranks:
            torch.testing.assert_close(results["lightning", name], expected, rtol=0, atol=1e-8)
