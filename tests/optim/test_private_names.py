"""A torch that lacks the private names used here still gives the same statistics."""

import runpy

import pytest
import torch
from torch import nn
from torch._dynamo import eval_frame

from seawall.optim.passes import _replay, in_bucket


@pytest.mark.parametrize("missing", ["skip_code", "hooks"])
def test_a_rehearsal_still_leaves_no_trace(missing, monkeypatch):
    if missing == "skip_code":
        monkeypatch.delattr(eval_frame, "skip_code")
    else:
        public = type(
            "Module", (), {"register_module_forward_pre_hook": nn.modules.module.register_module_forward_pre_hook}
        )
        monkeypatch.setattr(nn.modules, "module", public)
    model = nn.BatchNorm1d(2)
    with runpy.run_path(_replay.__file__)["rehearsal"](model.parameters()):
        model(torch.randn(4, 2))
        assert model.num_batches_tracked == 1
    assert model.num_batches_tracked == 0


def test_a_gradient_that_cannot_tell_may_be_in_a_bucket():
    assert in_bucket(object())
    assert not in_bucket(torch.ones(2))
