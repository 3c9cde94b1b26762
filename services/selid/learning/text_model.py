"""Scores payloads with the exported network, and says whether they are familiar or novel."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from selid.jit import kernel
from selid.learning.familiarity import Familiarity, Novelty, shapes_of
from selid.learning.fields import Fields, split_fields
from selid.learning.hashing import Keys, within
from selid.learning.ragged import Indices
from selid.learning.rarity import PIECE, Floats, Rarity

_CHUNK_BYTES = 192 * PIECE  # the encoder's activations for this much text stay in the CPU's cache
_NOVEL_GRAMS, _NOVEL_SHARE = 3, 0.5
_SURE = 0.7


class TextScores(NamedTuple):
    score: Floats
    fold_scores: Floats  # (folds, payloads)
    lacking: tuple[Indices, Keys]  # rows that are not familiar, each with what it lacks
    novel: NDArray[np.bool_]
    category: list[str | None]
    position: Floats


def _session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it plans anew for every shape, and no two chunks have the same
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@kernel
def max_pool(vectors: Floats, members: Indices, bounds: Indices, pooled: Floats) -> None:
    for row in range(len(bounds) - 1):
        target = pooled[row]
        for member in members[bounds[row] : bounds[row + 1]]:
            source = vectors[member]
            for column in range(len(target)):
                target[column] = source[column] if source[column] > target[column] else target[column]


class TextModel:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        about = json.loads(files["about.json"])
        self._categories = np.array([*about["categories"], None], object)
        self._rarity = Rarity(np.frombuffer(files["rarity"], np.uint8), about["stream_alerts"])
        self._encoder, self._head = _session(files["encoder.onnx"]), _session(files["head.onnx"])
        self._width = self._encoder.get_outputs()[0].shape[1]
        self._rules, shown, exact, benign, attack = (
            np.frombuffer(files[name], "<u8").copy()
            for name in ("rules", "shown", "exact", "benign", "attack")
        )
        self._familiarity, self._novelty = Familiarity(shown, exact), Novelty(benign, attack)

    def _encode(self, fields: Fields) -> Floats:
        vectors = np.zeros((len(fields.keys), self._width), np.float32)
        first = 0
        while first < len(fields.keys):
            limit = fields.starts[first] + _CHUNK_BYTES
            last = max(first + 1, int(fields.starts.searchsorted(limit, "right")) - 1)
            pieces = self._rarity.pieces(fields, first, last)
            (encoded,) = self._encoder.run(None, dict(zip(pieces._fields[:3], pieces, strict=False)))
            max_pool(encoded, np.arange(len(encoded)), pieces.bounds, vectors[first:last])
            first = last
        return vectors

    def _run_head(self, pooled: Floats, rules: Keys) -> list[Floats]:
        rows = np.where(within(rules, self._rules), np.searchsorted(self._rules, rules) + 1, 0)
        outputs: list[Floats] = self._head.run(None, {"pooled": pooled, "rules": rows})
        return outputs

    def score(self, fields: Fields, rules: Keys) -> TextScores:
        pooled = np.zeros((len(rules), self._width), np.float32)
        max_pool(self._encode(fields), fields.members, fields.bounds, pooled)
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
        alone = self._run_head(self._encode(fields), np.full(len(fields.keys), rule, np.uint64))[0]
        return [
            (int(start), int(end), float(alone[field]))
            for (start, _, end), field in zip(fields.spans, fields.members, strict=True)
        ]
