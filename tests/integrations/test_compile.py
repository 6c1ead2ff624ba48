"""Compiled training takes the steps of eager training, and stops compiling after its first steps."""

import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch._dynamo.utils import counters

import seawall as sw
from seawall import optim
from tests.support.risks import RISKS, labels_for

# Dynamo causes this warning at any graph break, and hides it unless warnings are errors.
pytestmark = pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")

STEPS = 12
WARM_UP = 3

DROSD_RULES = [
    optim.WassersteinPenalty(kappa=50.0),
    optim.FixedLength(0.02),
    optim.WassersteinPenalty(),
    optim.AveragedNorm(),
    optim.WassersteinBall(),
    optim.MomentSet(gamma1=0.1, gamma2=0.1),
    optim.AscentAverse(weight=0.5, radius=0.01),
]
DOUBLE_STEPS = {
    "sgd": partial(optim.DoubleSGD, lr=0.02),
    "paper": partial(optim.DoubleSGD, lr=0.02, max_step=0.05, dual_lr=0.1),
    "spider": partial(optim.DoubleSpider, lr=0.02, period=4),
    "momentum": partial(optim.DoubleMomentum, lr=0.02),
}


@pytest.fixture(autouse=True)
def _forget_compiled_code():
    yield
    torch.compiler.reset()


class Run:
    """A small model with dropout and BatchNorm, and batches whose masks and subgroups differ at each step."""

    def __init__(self, backend, *, statistics=True):
        torch.manual_seed(0)
        norm = nn.BatchNorm1d(8, track_running_stats=statistics)
        self.model = nn.Sequential(nn.Linear(3, 8), norm, nn.Tanh(), nn.Dropout(0.2), nn.Linear(8, 1)).double()
        inputs = torch.randn(STEPS, 2, 12, 3, dtype=torch.float64)
        masks, labels = torch.rand(STEPS, 2, 12) < 0.8, torch.randint(3, (STEPS, 2, 12))
        self.batches = [
            [[each[step, half].clone() for each in (inputs, masks, labels)] for half in range(2)]
            for step in range(STEPS)
        ]
        self.compile = (lambda function, **_: function) if backend is None else partial(torch.compile, backend=backend)

    def train(self, step, optimizer):
        """The final weights and statistics. Fails if Dynamo traces any frame after the warm-up."""
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.1, STEPS)
        traced = []
        for micro_batches in self.batches:
            step(micro_batches)
            schedule.step()
            traced.append(counters["frames"]["total"])
        assert traced[-1] == traced[WARM_UP - 1], f"frames traced by the end of each step: {traced}"
        return list(self.model.state_dict().values())


def losses_of(model, inputs):
    return (model(inputs)[:, 0] - inputs[:, 0] * inputs[:, 1]).square()


def online(risk):
    return sw.OnlineRisk(risk, n_subgroups=3 if isinstance(risk, sw.WorstSubgroup) else None)


def check(train, *, graphs, backend="eager", **model):
    """`train(run)` gives the same compiled and eager, and hands the backend this many graphs."""
    counter = CompileCounterWithBackend(backend)
    torch.testing.assert_close(train(Run(counter, **model)), train(Run(None, **model)), rtol=1e-9, atol=1e-12)
    assert counter.frame_count == graphs


def train_with_risks(run, criteria, risk):
    @run.compile
    def values_of(inputs, mask, labels):
        losses, keywords = losses_of(run.model, inputs), {"sample_weight": mask, **labels_for(risk, labels)}
        return criteria[0](losses, **keywords), criteria[1](losses, **keywords)

    def step(micro_batches):
        optimizer.zero_grad()
        sum(values_of(*micro_batches[0])).backward()
        optimizer.step()

    optimizer = torch.optim.SGD(run.model.parameters(), lr=0.02)
    return run.train(step, optimizer)


@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_a_risk_and_its_online_form_inside_a_compiled_function_leave_one_graph(risk):
    check(lambda run: train_with_risks(run, [risk, online(risk)], risk), graphs=1)


def test_worst_case_and_dual_inside_a_compiled_function():
    risk = sw.CVaR(tail=0.3)

    def worst(losses, sample_weight):
        return risk.worst_case(losses, sample_weight=sample_weight).value

    check(lambda run: train_with_risks(run, [worst, partial(risk.dual, threshold=0.5)], risk), graphs=1)


def train_with_drosd(run, rule, scope):
    model = run.compile(run.model, fullgraph=True) if scope != "loss" else run.model
    optimizer, criterion = optim.DROSD(model, rule), online(sw.Chi2(radius=0.3))

    def loss_of(inputs, mask):
        return criterion(losses_of(model, inputs), sample_weight=mask) / 2

    loss_of = run.compile(loss_of) if scope == "loss" else loss_of

    def closure(micro_batches):
        optimizer.zero_grad()
        for inputs, mask, _ in micro_batches:
            loss_of(inputs, mask).backward()
            optimizer.observe()

    def step(micro_batches):
        optimizer.step(partial(closure, micro_batches))

    return run.train(run.compile(step) if scope == "step" else step, optimizer)


@pytest.mark.parametrize("rule", DROSD_RULES, ids=repr)
def test_drosd_trains_a_compiled_model(rule):
    check(lambda run: train_with_drosd(run, rule, "model"), graphs=1)


def test_drosd_trains_a_compiled_function_that_holds_the_model_and_the_criterion():
    check(lambda run: train_with_drosd(run, optim.WassersteinBall(), "loss"), graphs=2)  # and one that halves the loss


def train_with_double_step(run, make, scope, *, chunks=1):
    model = run.compile(run.model, fullgraph=True) if scope != "loss" else run.model
    optimizer = make(model.parameters(), sw.Chi2(penalty=1.0))
    function = run.compile(losses_of, fullgraph=True) if scope == "loss" else losses_of

    def masked(inputs, mask, _):
        return function(model, inputs), mask

    def step(micro_batches):
        optimizer.step([partial(masked, *each) for each in micro_batches[:chunks]])

    return run.train(run.compile(step) if scope == "step" else step, optimizer)


@pytest.mark.parametrize(
    ("name", "scope", "chunks"),
    [
        *((name, "model", 1) for name in DOUBLE_STEPS),
        ("sgd", "model", 2),
        ("spider", "model", 2),
        ("spider", "loss", 2),
    ],
)
def test_a_double_step_trains_a_compiled_model(name, scope, chunks):
    # Chunks are first evaluated without gradients, which is a second graph.
    train = partial(train_with_double_step, make=DOUBLE_STEPS[name], scope=scope, chunks=chunks)
    check(train, graphs=chunks, statistics=scope == "model")


def test_the_optimizers_step_may_be_inside_the_compiled_function():
    check(partial(train_with_drosd, rule=optim.WassersteinBall(), scope="step"), graphs=1)
    torch.compiler.reset()
    check(partial(train_with_double_step, make=DOUBLE_STEPS["spider"], scope="step"), graphs=1)


class Wrapper(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, inputs):
        return self.model(inputs)


def test_a_model_compiled_in_place_has_its_statistics_found():
    def in_place(compile, model, **options):
        wrapper = Wrapper(model)
        if isinstance(compile, partial):
            wrapper.compile(**compile.keywords, **options)
        return wrapper

    def train(run):
        run.compile = partial(in_place, run.compile)
        return train_with_double_step(run, DOUBLE_STEPS["spider"], "model")

    check(train, graphs=1)


def test_drosd_follows_a_traced_backward_pass():
    check(partial(train_with_drosd, rule=optim.WassersteinPenalty(), scope="model"), graphs=1, backend="aot_eager")


def test_calling_a_risk_does_not_load_the_compiler():
    script = "import sys, seawall as sw; sw.CVaR(tail=0.5)([1.0, 2.0]); sys.exit('torch._dynamo' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
