"""A design matrix that waits on disk, and is in memory one chunk at a time."""

import mmap
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from seawall._core import InputError
from seawall._core.ranks import RowRanks
from seawall.risks.sets import SubgroupMeans
from seawall.solvers.design._design import DenseDesign, Design, SparseDesign


class _Stored(NamedTuple):
    offset: int
    dtype: np.dtype[Any]
    size: int


class SpilledDesign(Design):
    """Its file has no name, so it is gone when the process ends, however that happens."""

    def __init__(self, features: int, intercept: bool, ranks: RowRanks) -> None:
        super().__init__((0, features), intercept, torch.device("cpu"), ranks)
        self._file = tempfile.TemporaryFile(prefix="seawall-")  # noqa: SIM115
        self._chunks: list[tuple[slice, list[_Stored]]] = []

    def close(self) -> None:
        self._file.raw.close()

    def append(self, matrix: Any) -> None:
        """Add the rows of a float64 array or CSR array."""
        if matrix.shape[0]:
            arrays = (matrix.data, matrix.indices, matrix.indptr) if scipy.sparse.issparse(matrix) else (matrix,)
            start, self.rows = self.rows, self.rows + matrix.shape[0]
            self._chunks.append((slice(start, self.rows), list(map(self._write, arrays))))

    def _write(self, array: np.ndarray) -> _Stored:
        try:
            offset = self._file.seek(-self._file.tell() % mmap.ALLOCATIONGRANULARITY, 1)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the encoded rows in {tempfile.gettempdir()}: {error.strerror}. They take up to "
                f"{8 * self.features:,} bytes each. Set TMPDIR to a folder on a disk with room for them."
            ) from error
        return _Stored(offset, array.dtype, array.size)

    def _map(self, stored: _Stored) -> np.ndarray:
        if not stored.size:
            return np.empty(0, stored.dtype)
        length = stored.size * stored.dtype.itemsize
        return np.frombuffer(mmap.mmap(self._file.fileno(), length, offset=stored.offset), stored.dtype)

    def _parts(self) -> Iterator[tuple[slice, Design]]:
        for rows, stored in self._chunks:
            arrays, shape = tuple(map(self._map, stored)), (rows.stop - rows.start, self.features)
            if len(arrays) == 1:
                yield rows, DenseDesign(torch.from_numpy(arrays[0]).view(shape), False)
            else:
                yield rows, SparseDesign(scipy.sparse.csr_array(arrays, shape=shape), False)

    def _predict(self, coefficients: Tensor) -> Tensor:
        predictions = coefficients.new_empty(len(coefficients), self.rows)
        for rows, part in self._parts():
            predictions[:, rows] = part._predict(coefficients)
        return predictions

    def _weighted_sums(self, weights: Tensor) -> Tensor:
        zero = weights.new_zeros(len(weights), self.features)
        return sum((part._weighted_sums(weights[:, rows]) for rows, part in self._parts()), zero)

    def _weighted_squares(self, weights: Tensor) -> Tensor:
        zero = weights.new_zeros(len(weights), self.features)
        return sum((part._weighted_squares(weights[:, rows]) for rows, part in self._parts()), zero)

    def _cell_sums(self, weights: Tensor, groups: SubgroupMeans) -> Tensor:
        total = weights.new_zeros(groups.cells, self.features)
        for rows, part in self._parts():
            total += part._cell_sums(weights[rows], groups._replace(codes=groups.codes[rows]))
        return total

    def _gram(self, weights: Tensor) -> Tensor:
        zero = weights.new_zeros(self.features + 1, self.features)
        return sum((part._gram(weights[rows]) for rows, part in self._parts()), zero)
