"""The losses of a quantity by name, and the links that go with them."""

from seawall._core.scores._objective import OBJECTIVES, Objective
