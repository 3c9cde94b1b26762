"""Scores payloads with the exported network, and says whether they are familiar or novel."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selid.inference import session_of
from selid.learning.encoder import Encoder
from selid.learning.familiarity import Familiarity, Novelty, shapes_of
from selid.learning.fields import Fields, split_fields
from selid.learning.hashing import Keys, within
from selid.learning.ragged import Indices
from selid.learning.rarity import Floats, Rarity

_NOVEL_GRAMS, _NOVEL_SHARE = 3, 0.5
_SURE = 0.7


class TextScores(NamedTuple):
    score: Floats
    fold_scores: Floats  # (folds, payloads)
    lacking: tuple[Indices, Keys]  # rows that are not familiar, each with what it lacks
    novel: NDArray[np.bool_]
    category: list[str | None]
    position: Floats


class TextModel:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        about = json.loads(files["about.json"])
        self._categories = np.array([*about["categories"], None], object)
        rarity = Rarity(np.frombuffer(files["rarity"], np.uint8), about["stream_alerts"])
        self._encoder, self._head = Encoder(files["encoder.onnx"], rarity), session_of(files["head.onnx"])
        self._rules, shown, exact, benign, attack = (
            np.frombuffer(files[name], "<u8").copy()
            for name in ("rules", "shown", "exact", "benign", "attack")
        )
        self._familiarity, self._novelty = Familiarity(shown, exact), Novelty(benign, attack)

    def _run_head(self, pooled: Floats, rules: Keys) -> list[Floats]:
        rows = np.where(within(rules, self._rules), np.searchsorted(self._rules, rules) + 1, 0)
        outputs: list[Floats] = self._head.run(None, {"pooled": pooled, "rules": rows})
        return outputs

    def score(self, fields: Fields, rules: Keys) -> TextScores:
        pooled = self._encoder.of_payloads(fields)
        score, fold_scores, names = self._run_head(pooled, rules)
        shapes = shapes_of(fields)
        odd, unknown = self._novelty.strangeness(fields, shapes)
        novel = (unknown >= _NOVEL_GRAMS) & (unknown > _NOVEL_SHARE * odd)
        sure = (score >= 0.5) & (names.max(1) >= _SURE) & ~novel
        category = self._categories[np.where(sure, names.argmax(1), -1)].tolist()
        lacking = self._familiarity.lacking(fields, shapes, rules)
        return TextScores(score, fold_scores, lacking, novel, category, pooled)

    def drivers(self, payload: bytes, rule: int) -> list[tuple[int, int, float]]:
        """The start and end of each field of the payload, with its score if it stood alone."""
        fields = split_fields([payload])
        if not len(fields.members):
            return []
        alone = self._run_head(self._encoder.of_fields(fields), np.full(len(fields.keys), rule, np.uint64))[0]
        return [
            (int(start), int(end), float(alone[field]))
            for (start, _, end), field in zip(fields.spans, fields.members, strict=True)
        ]
