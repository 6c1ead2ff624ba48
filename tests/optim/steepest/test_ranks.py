"""Two processes under DistributedDataParallel, which hands both the same gradients."""

import subprocess
import sys

import torch
from torch import distributed, nn

from seawall.optim import DROSD


def train(rank, folder):
    """Rank 1's shard is empty on every third step, and both ranks resume from rank 0's checkpoint."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).double()
    forward = model if rank is None else nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    optimizer = DROSD(forward)

    def closure():
        optimizer.zero_grad()
        shard = inputs if rank is None else inputs.tensor_split([5 if step % 3 else 8])[rank]
        ((forward(shard) - shard[:, :1].sin()).square().sum() / (8 if rank is None else 4)).backward()

    for step, inputs in enumerate(torch.randn(24, 8, 4, dtype=torch.float64)):  # noqa: B007 (the closure reads them)
        optimizer.step(closure)
        if step == 12 and rank is not None:
            if rank == 0:
                torch.save(optimizer.state_dict(), f"{folder}/checkpoint.pt")
            distributed.barrier()
            optimizer = DROSD(forward)
            optimizer.load_state_dict(torch.load(f"{folder}/checkpoint.pt"))
    return {"weights": model.state_dict(), "diagnostics": optimizer.diagnostics}


def test_two_ranks_agree_with_each_other_and_with_one_process(tmp_path):
    ranks = [subprocess.Popen([sys.executable, __file__, str(rank), tmp_path]) for rank in range(2)]
    try:
        assert [process.wait(timeout=120) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, train(None, tmp_path))


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), sys.argv[2]
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.save(train(rank, folder), f"{folder}/{rank}.pt")
    distributed.destroy_process_group()
