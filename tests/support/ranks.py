"""Real ranks for tests: processes on this machine, joined by gloo over the loopback interface."""

import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed

PATIENCE = 120  # seconds
# Ranks fork from a server that has paid for these imports once, so a launch takes a fraction of a second.
_PRELOADED = ["pytest", "torch._dynamo", "torch.distributed.checkpoint.state_dict", "torch.distributed.fsdp"]


def on_ranks(function, *arguments, size=2):
    """What ``function(*arguments)`` returns on each of ``size`` new ranks, in their order.

    The function must stand at the top level of a module. Warnings are errors in it. If a rank raises or hangs, all
    are stopped and this raises.
    """
    multiprocessing.set_forkserver_preload(_PRELOADED)
    with tempfile.TemporaryDirectory() as name:
        folder, deadline = Path(name), time.monotonic() + PATIENCE
        ranks = torch.multiprocessing.start_processes(
            _be_rank, (size, folder, function, arguments), size, join=False, start_method="forkserver"
        )
        try:
            while not ranks.join(timeout=1, grace_period=1):
                assert time.monotonic() < deadline, f"{function.__name__} did not finish in {PATIENCE} s"
        finally:
            for process in ranks.processes:
                process.kill()
        return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in range(size)]


def _be_rank(rank, size, folder, function, arguments):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(1)
    warnings.simplefilter("error")
    store = (folder / "store").as_uri()
    distributed.init_process_group("gloo", store, timedelta(seconds=PATIENCE / 2), world_size=size, rank=rank)
    torch.save(function(*arguments), folder / f"{rank}.pt")
    distributed.barrier()  # a rank that left early would break the others' last messages
    distributed.destroy_process_group()
