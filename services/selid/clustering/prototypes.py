"""Incremental prototype clustering, rule by rule, with the answers of an exhaustive search."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selid.clustering.search import assign_rows, identify_rows, insert_rows
from selid.clustering.store import delete, new_store

MAX_SIZE = 1 << 15  # dot products of any counts then fit in 32 bits
_PLAIN: Final = ("C", "ALIGNED", "WRITEABLE")


class Assignment(NamedTuple):
    clusters: NDArray[np.uint64]
    founded: NDArray[np.bool_]
    """The row became a prototype."""
    overflow: NDArray[np.bool_]
    """The row matched nothing and a cap forbade founding. Its cluster is a hash of the rule alone."""


def squared_threshold(threshold: float) -> float:
    """Squared as the decimal that was written, so that a cosine of exactly 0.8 passes 0.8."""
    if not 0 < threshold <= 1:
        raise ValueError(f"the cosine threshold must be above 0 and at most 1, not {threshold}")
    return float(Fraction(str(threshold)) ** 2)


class PrototypeIndex:
    """Prototypes by rule. A cluster's id is a hash of its rule and prototype, and is never 0.

    The index never evicts by itself. One thread at a time may change it.
    """

    def __init__(
        self, size: int = 512, threshold: float = 0.8, per_rule: int = 4096, total: int = 100_000
    ) -> None:
        if not 1 <= size <= MAX_SIZE:
            raise ValueError(f"the vector size must be from 1 to {MAX_SIZE}, not {size}")
        self._size = size
        self._least_similarity = squared_threshold(threshold)
        self._per_rule = per_rule
        self._total = total
        self._store = new_store(size, 0)
        self._slots: dict[int, int] = {}
        self._counts: Counter[int] = Counter()

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, cluster: int) -> bool:
        return cluster in self._slots

    def count(self, rule: int) -> int:
        return self._counts[rule]

    def assign(self, rules: NDArray[np.uint64], vectors: NDArray[np.uint8]) -> Assignment:
        """Row by row: join the rule's nearest prototype within the threshold, or else become one.

        Ties go to the lowest id. The result does not depend on how rows are split into batches.
        """
        rules, vectors = self._checked(rules, vectors)
        room = min(len(rules), max(0, self._total - len(self)))
        self._reserve(room)
        clusters, slots = self._search(rules, vectors, room)
        founded, overflow = slots != 0, clusters == 0
        self._record(rules[founded], clusters[founded], slots[founded])
        if overflow.any():
            clusters[overflow] = _identify(rules[overflow], np.empty((overflow.sum(), 0), np.uint8))
        return Assignment(clusters, founded, overflow)

    def match(self, rules: NDArray[np.uint64], vectors: NDArray[np.uint8]) -> NDArray[np.uint64]:
        """Each row's nearest prototype within the threshold, or 0. Changes nothing."""
        return self._search(*self._checked(rules, vectors), room=0)[0]

    def add(self, rules: NDArray[np.uint64], vectors: NDArray[np.uint8]) -> NDArray[np.uint64]:
        """Make every row a prototype unless it is one, whatever the caps, and return their ids."""
        rules, vectors = self._checked(rules, vectors)
        clusters = _identify(rules, vectors)
        absent = {cluster: row for row, cluster in enumerate(clusters.tolist()) if cluster not in self._slots}
        rows = np.fromiter(absent.values(), np.int64, len(absent))
        rows = rows[np.argsort(rules[rows], kind="stable")]  # fills one tile at a time, while it is in cache
        slots = np.empty(len(rows), np.int32)
        self._reserve(len(rows))
        insert_rows(self._store, rules, vectors, clusters, rows, slots)
        self._record(rules[rows], clusters[rows], slots)
        return clusters

    def remove(self, clusters: Iterable[int]) -> None:
        """Unknown ids are ignored."""
        known = self._slots.keys() & set(map(int, clusters))
        if not known:
            return
        slots = np.array([self._slots.pop(cluster) for cluster in known], np.int32)
        for rule in self._store.slots["rule"][slots].tolist():
            self._counts[rule] -= 1
            if not self._counts[rule]:
                del self._counts[rule]
        delete(self._store, slots)

    def _checked(
        self, rules: NDArray[np.uint64], vectors: NDArray[np.uint8]
    ) -> tuple[NDArray[np.uint64], NDArray[np.uint8]]:
        """Kernels check no bounds, and each array layout would be compiled anew."""
        rules = np.require(rules, np.uint64, _PLAIN)
        if rules.ndim != 1 or vectors.shape != (len(rules), self._size) or vectors.dtype != np.uint8:
            raise ValueError(
                f"expected one uint8 vector of size {self._size} for each rule, "
                f"not {vectors.dtype} {vectors.shape} for {rules.shape}"
            )
        if not vectors.max(axis=1).all():
            raise ValueError("a vector of zeros has no direction")
        return rules, np.require(vectors, requirements=_PLAIN)

    def _search(
        self, rules: NDArray[np.uint64], vectors: NDArray[np.uint8], room: int
    ) -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
        clusters, slots = np.zeros(len(rules), np.uint64), np.zeros(len(rules), np.int32)
        # Rule by rule keeps a rule's tiles in cache. Rules affect one another only if the room runs out.
        rows = np.arange(len(rules)) if 0 < room < len(rules) else np.argsort(rules, kind="stable")
        limits = self._least_similarity, self._per_rule, room
        assign_rows(self._store, rules, vectors, rows, *limits, clusters, slots)
        return clusters, slots

    def _reserve(self, more: int) -> None:
        capacity = len(self._store.slots) - 1
        if len(self) + more > capacity:
            self._store = new_store(self._size, max(len(self) + more, 2 * capacity), self._store)

    def _record(
        self, rules: NDArray[np.uint64], clusters: NDArray[np.uint64], slots: NDArray[np.int32]
    ) -> None:
        self._slots.update(zip(clusters.tolist(), slots.tolist(), strict=True))
        self._counts.update(rules.tolist())


def _identify(rules: NDArray[np.uint64], vectors: NDArray[np.uint8]) -> NDArray[np.uint64]:
    clusters = np.empty(len(rules), np.uint64)
    identify_rows(rules, vectors, clusters)
    return clusters
