"""A whole DROSD step beside Muon's, on a 10-million-parameter transformer: python -m benchmarks.drosd.step"""

import argparse
import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from statistics import median

import torch
from torch import Tensor, nn

from benchmarks._markdown import print_table
from benchmarks.drosd.polar import add_machine_options, newton_schulz, seconds_of
from seawall.optim import DROSD

VOCABULARY, WIDTH, LAYERS, CONTEXT = 1536, 384, 5, 128
STEPS = 10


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


def muon(kind: type[torch.optim.Muon], model: Transformer) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices and AdamW for the rest, as its authors advise."""
    hidden = dict.fromkeys(weight for weight in model.layers.parameters() if weight.ndim == 2)
    rest = [weight for weight in model.parameters() if weight not in hidden]
    return [kind(list(hidden), lr=0.02, weight_decay=0.0), torch.optim.AdamW(rest)]


def step_all(optimizers: list[torch.optim.Optimizer]) -> None:
    for optimizer in optimizers:
        optimizer.step()


def peak_bytes(build: Callable[[Transformer], list[torch.optim.Optimizer]], model: Transformer) -> int:
    """Of the tensors that two steps allocate on the model's device, their state included."""
    optimizers = build(model)
    if model.tokens.weight.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step_all(optimizers)
        step_all(optimizers)
        return torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profile:
        step_all(optimizers)
        step_all(optimizers)
    events = (each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]")
    return max(accumulate(each.nbytes() for each in sorted(events, key=lambda each: each.start_ns())))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_machine_options(parser)
    options = parser.parse_args(arguments)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    model = Transformer().to(options.device)
    texts = torch.randint(VOCABULARY, (STEPS, 4, CONTEXT + 1), device=options.device)
    builds = {
        "`DROSD(model)`": lambda model: [DROSD(model)],
        "Muon in float32": partial(muon, SinglePrecisionMuon),
        "AdamW": lambda model: [torch.optim.AdamW(model.parameters())],
    }
    # Without bfloat16 instructions, one step of torch's Muon takes most of a minute.
    if options.device.type != "cpu" or torch.cpu._is_avx512_bf16_supported():
        builds["`torch.optim.Muon`"] = partial(muon, torch.optim.Muon)
    models = {name: copy.deepcopy(model) for name in builds}
    optimizers, times = {name: build(models[name]) for name, build in builds.items()}, {name: [] for name in builds}
    for text in texts:  # in turn, so that a slow spell of the machine hits every optimizer
        for name, own in models.items():
            own.zero_grad()
            own(text).backward()
            times[name].append(seconds_of(partial(step_all, optimizers[name]), options.device))

    size = sum(weight.numel() for weight in model.parameters())
    print(f"{size:,} parameters\n")
    lines = [
        [name, f"{1000 * median(times[name][2:]):.1f}", f"{peak_bytes(build, models[name]) / (4 * size):.2f}"]
        for name, build in builds.items()
    ]
    print_table(["optimizer", "median step, ms", "peak memory / the weights'"], lines)


if __name__ == "__main__":
    main()
