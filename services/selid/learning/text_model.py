"""Scores payloads with the exported network, and says whether they are familiar, known or novel."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selid.inference import session_of
from selid.learning.encoder import Encoder, pool_fields
from selid.learning.familiarity import Familiarity, Novelty, shapes_of
from selid.learning.fields import Fields, split_fields
from selid.learning.hashing import Keys, within
from selid.learning.naming import BUCKETS, Names, strongest_fields
from selid.learning.ragged import Indices
from selid.learning.rarity import TABLE_SIZE, Floats, Rarity

_NOVEL_GRAMS, _NOVEL_SHARE = 3, 0.5


class TextScores(NamedTuple):
    score: Floats
    vote: Floats  # the mean of the folds' scores: near 0.5 also where they are sure and disagree
    lacking: tuple[Indices, Keys]  # rows that are not familiar, each with what it lacks
    novel: NDArray[np.bool_]
    category: NDArray[np.object_]
    position: Floats


class Classifier:
    """The two ONNX graphs."""

    def __init__(self, encoder: bytes, head: bytes, rarity: Rarity, rules: Keys) -> None:
        self.encoder, self._head, self._rules = Encoder(encoder, rarity), session_of(head), rules

    def head(self, vectors: Floats, rules: Keys) -> list[Floats]:
        """The scores, and each fold's own as (folds, rows)."""
        rows = np.where(within(rules, self._rules), np.searchsorted(self._rules, rules) + 1, 0)
        outputs: list[Floats] = self._head.run(None, {"pooled": vectors, "rules": rows})
        return outputs

    def strongest(self, fields: Fields, vectors: Floats, rows: Indices) -> Indices:
        """The field of each of `rows` that would score highest alone, under no rule in particular."""
        return strongest_fields(fields, self.head(vectors, np.zeros(len(vectors), np.uint64))[0], rows)


class TextModel:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        about = json.loads(files["about.json"])
        self._rarity = Rarity(np.frombuffer(files["rarity"], np.uint8), about["stream_alerts"])
        if len(self._rarity.log_counts) != TABLE_SIZE:
            raise ValueError("its table of counts has the wrong size")
        rules, shown, exact, benign, attack = (
            np.frombuffer(files[name], "<u8").copy()
            for name in ("rules", "shown", "exact", "benign", "attack")
        )
        self._classifier = Classifier(files["encoder.onnx"], files["head.onnx"], self._rarity, rules)
        self._familiarity, self._novelty = Familiarity(shown, exact), Novelty(benign, attack)
        worth, attacks, reach = (
            np.frombuffer(files[name], "<f4").copy() for name in ("worth", "attacks", "reach")
        )
        attacks, starts = (
            attacks.reshape(BUCKETS, len(attacks) // BUCKETS),
            np.array(about["name_starts"], np.int64),
        )
        self._names = Names(worth.reshape(BUCKETS), attacks, about["names"], starts, reach)
        self.names_attacks = any(self._names.names)

    def score(self, fields: Fields, rules: Keys) -> TextScores:
        vectors = self._classifier.encoder.of_fields(fields)
        pooled = pool_fields(fields, vectors)
        score, fold_scores = self._classifier.head(pooled, rules)
        shapes = shapes_of(fields)
        odd, unknown = self._novelty.strangeness(fields, shapes)
        novel = (unknown >= _NOVEL_GRAMS) & (unknown > _NOVEL_SHARE * odd)
        flagged = (score >= 0.5) & (np.diff(fields.bounds) > 0)
        category = np.full(len(rules), None)
        if len(rows := np.flatnonzero(novel | (flagged & self.names_attacks))):
            known, names = self._names.name(
                self._rarity, fields, self._classifier.strongest(fields, vectors, rows)
            )
            novel[rows] &= ~known
            category[rows[flagged[rows]]] = names[flagged[rows]]
        lacking = self._familiarity.lacking(fields, shapes, rules)
        return TextScores(score, fold_scores.mean(0), lacking, novel, category, pooled)

    def drivers(self, payload: bytes, rule: int) -> list[tuple[int, int, float]]:
        """The start and end of each field of the payload, with its score if it stood alone."""
        fields = split_fields([payload])
        if not len(fields.members):
            return []
        vectors = self._classifier.encoder.of_fields(fields)
        alone = self._classifier.head(vectors, np.full(len(vectors), rule, np.uint64))[0]
        return [
            (int(start), int(end), float(alone[field]))
            for (start, _, end), field in zip(fields.spans, fields.members, strict=True)
        ]
