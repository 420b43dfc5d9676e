"""Count fingerprints: their packed form, and their similarity.

A molecule has four fingerprints of 2,048 counts. Eight counts are packed into each number, so that
molecules travel as columns of an ordinary float table without making it huge.
"""

import numpy as np

from pdl_core.arrays import FloatArray

# Saved models depend on all of this.
KINDS = ("morgan", "pharmacophore", "atom_pair", "path")
N_BITS = 2048
_COUNT_BITS, _PER_NUMBER = 6, 8
_MOST = 2**_COUNT_BITS - 1
WIDTH = len(KINDS) * N_BITS // _PER_NUMBER
"""The numbers that one molecule is packed into."""


def pack(counts: np.ndarray) -> FloatArray:
    """One molecule's counts, of shape (len(KINDS) * N_BITS,). Those above 63 become 63."""
    return np.minimum(counts, _MOST).reshape(WIDTH, _PER_NUMBER) @ (_MOST + 1.0) ** np.arange(_PER_NUMBER)


def check_packed(packed: FloatArray) -> None:
    """`ValueError` for numbers that `pack` cannot have made."""
    if (packed != np.clip(packed.round(), 0, 2 ** (_COUNT_BITS * _PER_NUMBER) - 1)).any():
        raise ValueError("the fingerprints are impossible")


def unpack(packed: FloatArray, kind: str = "morgan") -> np.ndarray:
    """One kind's counts, of shape (n_rows, n_molecules * N_BITS), from molecules that stand side by side."""
    own = packed.reshape(len(packed), -1, len(KINDS), WIDTH // len(KINDS))[:, :, KINDS.index(kind)]
    whole, counts = own.astype(np.int64), np.empty((*own.shape, _PER_NUMBER), np.uint8)
    for place in range(_PER_NUMBER):
        counts[..., place] = (whole >> (_COUNT_BITS * place)) & _MOST
    return counts.reshape(len(packed), -1)


def tanimoto(A: np.ndarray, B: np.ndarray, unshared: FloatArray | float = 0.0) -> FloatArray:
    """The sum of the minima over the sum of the maxima, of shape (len(A), len(B)). Two empty rows give 1.

    ``unshared`` counts each pair's fragments that have no column.
    """
    totals = A.sum(axis=1)[:, None] + B.sum(axis=1) + unshared
    shared = _shared_counts(A, B)
    return np.divide(shared, totals - shared, out=np.ones_like(shared), where=totals > 0)


def _shared_counts(A: np.ndarray, B: np.ndarray) -> FloatArray:
    """min(a, b) counts the levels that both reach, so its sum is one product of 0/1 matrices, and exact."""
    depths = np.minimum(A.max(axis=0), B.max(axis=0)).astype(np.intp)
    columns = np.repeat(np.arange(len(depths)), depths)
    levels = np.arange(len(columns)) - np.repeat(np.cumsum(depths) - depths, depths)
    shared = np.zeros((len(A), len(B)))
    for start in range(0, len(columns), 2048):
        part = slice(start, start + 2048)
        reached = [(M[:, columns[part]] > levels[part]).astype(np.float32) for M in (A, B)]
        shared += reached[0] @ reached[1].T
    return shared
