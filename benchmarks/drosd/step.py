"""A whole DROSD step beside Muon's, on a 10-million-parameter transformer: python -m benchmarks.drosd.step"""

import argparse
import copy
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median

import torch
from torch import Tensor, nn

from benchmarks._markdown import print_table
from benchmarks.drosd.polar import add_machine_options, newton_schulz, seconds_of
from seawall.optim import DROSD

VOCABULARY, WIDTH, LAYERS, CONTEXT = 1536, 384, 5, 128
STEPS = 10  # DROSD probes the curvature at each of its first ten steps, and then once in ten


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        layer = partial(nn.TransformerEncoderLayer, WIDTH, 6, 4 * WIDTH, 0.0, batch_first=True, norm_first=True)
        self.layers = nn.ModuleList(layer() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, text: Tensor) -> Tensor:
        """The loss of predicting each next token."""
        length = text.shape[1] - 1
        hidden = self.tokens(text[:, :-1]) + self.positions.weight[:length]
        mask = nn.Transformer.generate_square_subsequent_mask(length, text.device)
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(hidden).flatten(0, 1), text[:, 1:].flatten())


class SinglePrecisionMuon(torch.optim.Muon):
    """torch's Muon with its iteration in float32."""

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            if not self.state[weight]:
                self.state[weight]["average"] = torch.zeros_like(weight)
            average = self.state[weight]["average"].lerp_(weight.grad, 1 - group["momentum"])
            ahead = weight.grad.lerp(average, group["momentum"])
            rows, columns = weight.shape
            factor = newton_schulz(ahead.T).T if rows > columns else newton_schulz(ahead)
            weight.add_(factor, alpha=-group["lr"] * max(1, rows / columns) ** 0.5)


Step = Callable[[Callable[[], None]], object]  # takes the closure


def drosd(model: Transformer) -> Step:
    optimizer = DROSD(model)
    torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0)  # a schedule turns on Nesterov's form, which costs more
    return lambda closure: optimizer.step(closure)  # the scheduler's wrapper would not keep the optimizer alive


def muon(kind: type[torch.optim.Muon], model: Transformer) -> Step:
    """Muon for the hidden matrices and AdamW for the rest, as its authors advise."""
    hidden = dict.fromkeys(weight for weight in model.layers.parameters() if weight.ndim == 2)
    rest = [weight for weight in model.parameters() if weight not in hidden]
    optimizers = kind(list(hidden), lr=0.02, weight_decay=0.0), torch.optim.AdamW(rest)

    def step(closure: Callable[[], None]) -> None:
        closure()
        for optimizer in optimizers:
            optimizer.step()

    return step


def time_step(model: Transformer, step: Step, text: Tensor) -> tuple[float, float]:
    """The seconds of the first forward and backward pass, and of all else, further passes included."""
    passes = []

    def closure() -> None:
        model.zero_grad()
        passes.append(seconds_of(lambda: model(text).backward(), text.device))

    total = seconds_of(partial(step, closure), text.device)
    return passes[0], total - passes[0]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_machine_options(parser)
    parser.add_argument("--batch", type=int, default=4, help=f"texts of {CONTEXT} tokens")
    options = parser.parse_args(arguments)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    start = Transformer().to(options.device)
    texts = torch.randint(VOCABULARY, (STEPS, options.batch, CONTEXT + 1), device=options.device)

    peer = "Muon, float32 Newton-Schulz"
    builds = {
        "DROSD(model)": drosd,
        peer: partial(muon, SinglePrecisionMuon),
        "torch.optim.Muon": partial(muon, torch.optim.Muon),
    }
    # Without bfloat16 instructions, one step of torch's Muon takes most of a minute.
    slow = options.device.type == "cpu"
    plans = zip(builds, (STEPS, 1, 0 if slow else 1), (STEPS, STEPS, 1 if slow else STEPS), strict=True)
    runs = {}
    for name, warm_up, count in plans:
        model = copy.deepcopy(start)
        runs[name] = partial(time_step, model, builds[name](model)), count
        for text in texts[:warm_up]:
            runs[name][0](text[:1, :17] if slow else text)
    passes, own = [], {name: [] for name in runs}
    for index, text in enumerate(texts):  # in turn, so that a slow spell of the machine hits every optimizer
        for name, (run, count) in runs.items():
            if index < count:
                first, rest = run(text)
                passes.append(first)
                own[name].append(rest)

    size, tokens = sum(weight.numel() for weight in start.parameters()), options.batch * CONTEXT
    print(f"{size:,} parameters. A forward and backward pass over {tokens} tokens takes {median(passes):.3f} s.\n")
    print_table(
        ["optimizer", "steps timed", "median, s", "mean, s", "mean / float32 Muon's"],
        [
            [
                name,
                str(len(times)),
                f"{median(times):.3f}",
                f"{fmean(times):.3f}",
                f"{fmean(times) / fmean(own[peer]):.2f}",
            ]
            for name, times in own.items()
        ],
    )


if __name__ == "__main__":
    main()
