import pytest
import torch


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the torch device for tests/test_device.py, such as cuda")


@pytest.fixture
def device(request):
    return torch.device(request.config.getoption("device"))
