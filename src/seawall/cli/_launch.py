"""Running as one of the ranks that torchrun starts."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NoReturn

from seawall._core import check_number
from seawall.cli._output import note


@contextmanager
def joined(timeout: float) -> Iterator[int | None]:
    """This process's rank, or None if it runs alone. A lost rank ends it with a message and status 1."""
    check_number("--rank-timeout", timeout, above=0, advice="It is in seconds: try 600.")
    if os.environ.get("WORLD_SIZE", "1") == "1" or not {"RANK", "MASTER_ADDR"} <= os.environ.keys():
        yield None
        return
    import torch.distributed as dist

    from seawall._core.ranks import RankLost, watched

    def stop(reason: object) -> NoReturn:
        note(f"Error: rank {os.environ['RANK']} is stopping, since {reason}. No partial model is left. Run it again.")
        raise SystemExit(1)

    # torchrun ends the other ranks as soon as one fails.
    signal.signal(signal.SIGTERM, lambda *_: stop("it was told to, as happens when another rank fails"))
    try:
        with watched():
            dist.init_process_group("gloo", timeout=timedelta(seconds=timeout))
        yield dist.get_rank()
    except RankLost as error:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        stop(error)
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()
