import gc

import pytest


@pytest.fixture(autouse=True)
def _quick_collections():
    """The frameworks collect garbage at each run, which would otherwise walk every imported module."""
    gc.freeze()
    yield
    gc.unfreeze()
