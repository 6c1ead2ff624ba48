"""Risks, forward and backward, beside a hand-written top-k mean and sqwash: python -m benchmarks.batch_risks"""

import argparse
from functools import partial

import torch
from sqwash import reduce_superquantile

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import median_seconds

RISKS = [
    sw.CVaR(tail=0.1),
    sw.Chi2(penalty=1),
    sw.Chi2(penalty=0.1),
    sw.Chi2(radius=0.1),
    sw.Chi2(radius=2),
    sw.KL(penalty=1),
    sw.KL(radius=0.1),
    sw.CVaR(tail=0.1, penalty=1),
]
PEER = "top-k mean"


def time_all(size, calls, repeats, device):
    torch.manual_seed(0)
    losses = torch.empty(size, device=device).exponential_().requires_grad_()
    functions = {
        PEER: lambda values: values.topk(size // 10, sorted=False).values.mean(),
        "sqwash's superquantile": lambda values: reduce_superquantile(values, 0.1),
    }
    functions |= {f"`{risk}`": risk for risk in RISKS}

    def job(function):
        for _ in range(calls):
            losses.grad = None
            function(losses).backward()

    seconds = median_seconds({name: partial(job, function) for name, function in functions.items()}, repeats)
    return {name: f"{1e6 * each / calls:,.0f} ({each / seconds[PEER]:.1f})" for name, each in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=45)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    few, many = (time_all(*case, options.repeats, options.device) for case in ((256, 100), (1_000_000, 2)))
    print_table(["microseconds (ratio)", "256 losses", "1,000,000"], [[name, few[name], many[name]] for name in few])


if __name__ == "__main__":
    main()
