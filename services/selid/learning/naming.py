"""Names an attack after the labelled attack that it most resembles, and says when it resembles none.

An attack is described by the field that scores highest: its bytes and pairs of bytes, weighted by how
rare they are. One verdict is then enough to name its kind, which a trained layer could not do.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selid.jit import kernel
from selid.learning.fields import DIGIT, Fields
from selid.learning.ragged import Indices, owners
from selid.learning.rarity import MARGIN, PAD, PIECE, Floats, Pieces, Rarity

BUCKETS = 4096
_ALIKE = 0.26  # the cosine from which a field resembles an attack
CLOSELY_ALIKE, NEARLY_THE_SAME = 0.35, 0.7
_ESTABLISHED, _TYPICAL, _FARTHEST = 10, 0.55, 0.36
_SINGLE_BYTES = 0.4  # their weight against pairs
_COMMON = 0.3  # below this rarity, text counts for less and less
_RIVAL = 0.85  # a name is given only when no other is this nearly as alike
_MOST_KEPT = 384
_AT_ONCE = 1024
_FOLDED = np.array([*(48 if DIGIT[byte] else bytes([byte]).lower()[0] for byte in range(256)), PAD])


@kernel
def _describe(pieces: Pieces, worth: Floats) -> tuple[Indices, Floats, Indices]:
    """Each field as a sparse vector of length one: its buckets, their weights, and its range of them."""
    count = len(pieces.bounds) - 1
    most = min(2 * PIECE * len(pieces.tokens), BUCKETS * count)
    buckets, weights = np.empty(most, np.int64), np.empty(most, np.float32)
    bounds, dense, filled = np.zeros(count + 1, np.int64), np.zeros(BUCKETS, np.float32), 0
    for field in range(count):
        for piece in range(pieces.bounds[field], pieces.bounds[field + 1]):
            for at in range(MARGIN, MARGIN + PIECE):
                byte, before = _FOLDED[pieces.tokens[piece, at]], _FOLDED[pieces.tokens[piece, at - 1]]
                if byte == PAD:
                    break
                # Text that the whole stream shares, such as a site's paths, says nothing of the kind.
                rare = min(1.0, 0.05 + float(pieces.byte_rarity[piece, at, 1]) / _COMMON)
                for bucket in (byte, 256 + (before * 257 + byte) * 2654435761 % (BUCKETS - 257)):
                    if dense[bucket] == 0:
                        buckets[filled] = bucket
                        filled += 1
                    dense[bucket] = max(dense[bucket], rare * worth[bucket])
        own = buckets[bounds[field] : filled]
        weights[bounds[field] : filled] = dense[own] / np.sqrt((dense[own] ** 2).sum())
        dense[own] = 0
        bounds[field + 1] = filled
    return buckets[:filled], weights[:filled], bounds


@kernel
def _cosines(buckets: Indices, weights: Floats, bounds: Indices, attacks: Floats) -> Floats:
    cosines = np.zeros((len(bounds) - 1, attacks.shape[1]), np.float32)
    for field in range(len(cosines)):
        target = cosines[field]
        for at in range(bounds[field], bounds[field + 1]):
            source, weight = attacks[buckets[at]], weights[at]
            for column in range(len(target)):
                target[column] += weight * source[column]
    return cosines


@kernel
def strongest_fields(fields: Fields, field_scores: Floats, rows: Indices) -> Indices:
    """For each of `rows`, which have at least one field, the field that scores highest."""
    strongest = np.empty(len(rows), np.int64)
    for place, row in enumerate(rows):
        members = fields.members[fields.bounds[row] : fields.bounds[row + 1]]
        strongest[place] = members[field_scores[members].argmax()]
    return strongest


def _reach(attacks: Floats) -> float:
    """Where a kind's verdicts are much alike, a faint resemblance to one of them is another kind."""
    cosines = attacks.T @ attacks
    np.fill_diagonal(cosines, 0)
    return (
        min(_FARTHEST, _TYPICAL * float(np.median(cosines.max(1)))) if len(cosines) >= _ESTABLISHED else 0.0
    )


class Names(NamedTuple):
    worth: Floats  # of each bucket
    attacks: Floats  # (BUCKETS, attacks), in the order of their names
    names: list[str | None]  # each once
    starts: Indices  # each name's first attack
    reach: Floats  # for each name, the cosine that it takes to be given

    @classmethod
    def of(
        cls, rarity: Rarity, fields: Fields, chosen: Indices, names: Sequence[str | None], labelled: int
    ) -> "Names":
        """`chosen` is each attack's strongest field, newest first. The first `labelled` have verdicts."""
        everywhere = np.arange(len(fields.keys))[:: 1 + len(fields.keys) // 5000]
        buckets, _, _ = _describe(rarity.pieces(fields, everywhere), np.ones(BUCKETS, np.float32))
        worth = 1 + np.log(
            (1 + len(everywhere)) / (1 + np.bincount(buckets, minlength=BUCKETS)), dtype=np.float32
        )
        worth[:256] *= _SINGLE_BYTES
        by_name: dict[str | None, dict[int, None]] = {}
        for field, name in zip(chosen.tolist(), names, strict=True):
            by_name.setdefault(name, {})[field] = None
        kept: dict[str | None, list[int]] = {}
        room = _MOST_KEPT
        smallest_first = sorted(by_name, key=lambda name: len(by_name[name]))[-_MOST_KEPT:]
        for place, name in enumerate(smallest_first):
            kept[name] = list(by_name[name])[: room // (len(smallest_first) - place)]
            room -= len(kept[name])
        in_order = np.array([field for own in kept.values() for field in own], np.int64)
        buckets, weights, bounds = _describe(rarity.pieces(fields, in_order), worth)
        attacks = np.zeros((BUCKETS, len(in_order)), np.float32)
        attacks[buckets, owners(bounds)] = weights
        starts = np.cumsum([0, *map(len, kept.values())])
        reach = [
            _reach(attacks[:, start:end][:, np.isin(in_order[start:end], chosen[:labelled])])
            for start, end in pairwise(starts)
        ]
        return cls(worth, attacks, list(kept), starts[:-1], np.array(reach, np.float32))

    def name(
        self, rarity: Rarity, fields: Fields, chosen: Indices, least: float = _ALIKE
    ) -> tuple[NDArray[np.bool_], NDArray[np.object_]]:
        """For each chosen field, whether it resembles a known attack, and its name or None."""
        distinct, place_of = np.unique(chosen, return_inverse=True)
        alike = np.zeros((len(distinct), len(self.names) + 2), np.float32)
        for start in range(0, len(distinct) if self.names else 0, _AT_ONCE):
            described = _describe(rarity.pieces(fields, distinct[start : start + _AT_ONCE]), self.worth)
            cosines = _cosines(*described, self.attacks)
            alike[start : start + _AT_ONCE, :-2] = np.maximum.reduceat(cosines, self.starts, axis=1)
        known = alike.max(1) >= least
        names = np.array([*self.names, None, None], object)
        alike[:, np.equal(names, np.array(None))] = 0  # attacks that nobody named have no say in the name
        alike[:, :-2] *= alike[:, :-2] >= self.reach
        second, best = np.partition(alike, -2, axis=1)[:, -2:].T
        sure = (best >= least) & (second < _RIVAL * best)
        return known[place_of], names[np.where(sure, alike.argmax(1), -1)][place_of]
