"""Least squares on sparse systems whose equations may repeat one another."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from obverse.engine.base.arrays import Floats, Ints

RIDGE = 1e-11


def one_hot(columns: Ints, width: int, dtype: type = np.int64) -> sparse.csr_array:
    """A row for each of `columns`, with a 1 there."""
    return sparse.csr_array((np.ones(len(columns), dtype), columns, np.arange(len(columns) + 1)), (len(columns), width))


class Gram:
    """A positive semidefinite matrix, factorised with its sparsest rows first so that totals come last."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self._matrix, diagonal = matrix, matrix.diagonal()
        self._order = np.lexsort((diagonal, np.diff(matrix.indptr)))
        ridged = (matrix + sparse.diags_array(np.where(diagonal > 0, RIDGE * diagonal, 1.0)))[self._order]
        self._factors = splu(
            ridged[:, self._order].tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )

    @property
    def pivots(self) -> Floats:
        """How much of each row the rows before it leave unexplained."""
        pivots = np.empty(len(self._order))
        pivots[self._order] = self._factors.U.diagonal()[self._factors.perm_c]
        return pivots

    def solve(self, right: Floats, refinements: int = 0) -> Floats:
        solution = np.empty_like(right)
        solution[self._order] = self._factors.solve(right[self._order])
        if refinements:
            solution += self.solve(right - self._matrix @ solution, refinements - 1)
        return solution


class Projection:
    """The nearest changes to some counts that keep every sum. A count with more weight gives way more."""

    def __init__(self, sums: sparse.csr_array, weight: Floats) -> None:
        self._sums = sums[abs(sums) @ weight > 0].astype(float)
        self._response = (sparse.diags_array(weight) @ self._sums.T).tocsr()
        self._gram = Gram((self._sums @ self._response).tocsr()) if self._sums.shape[0] else None

    def __call__(self, changes: Floats) -> Floats:
        """`changes` has a row for each count, and any number of columns."""
        return changes if self._gram is None else changes - self._response @ self._gram.solve(self._sums @ changes)
