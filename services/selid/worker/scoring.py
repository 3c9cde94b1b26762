"""The worker's pipeline from files to a stream, with no state changed."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing

import msgspec
import numpy as np

from selid.files.records import read_blocks
from selid.learning.decisions import CLOSE, DECISIONS, ESCALATE, REVIEW, Reason
from selid.settings import Settings
from selid.state.messages import Origin
from selid.state.opening import open_log
from selid.worker.pipeline import Pipeline

_BATCH_RECORDS = 4096
_encode_lines = msgspec.json.Encoder().encode_lines


class FileScorer:
    def __init__(
        self, settings: Settings, write: Callable[[bytes], None], reject: Callable[[str, str], None]
    ) -> None:
        self._write, self._reject = write, reject
        self._reasons = np.zeros(len(Reason), np.int64)
        self.skipped = 0
        with closing(open_log(settings, read_only=True)) as log, closing(Pipeline(log, settings)) as pipeline:
            self._pipeline = pipeline

    def decisions(self) -> dict[str, int]:
        return {
            word: int(self._reasons[np.array(DECISIONS) == word].sum()) for word in (ESCALATE, REVIEW, CLOSE)
        }

    def score(self, paths: Sequence[str]) -> None:
        for path in paths:
            name = path.encode(errors="replace").decode()
            for block in read_blocks(path, _BATCH_RECORDS):
                read = self._pipeline.reader.read(block.records)
                self.skipped += read.skipped
                for row, cause in read.rejects:
                    self._reject(f"{name}:{block.positions[row]}", cause)
                if read.alerts:
                    decided = self._pipeline.decide(read, time.time())
                    self._reasons += np.bincount(decided.judged.reasons, minlength=len(Reason))
                    origins = [Origin(None, None, None, name, position) for position in block.positions]
                    self._write(_encode_lines(self._pipeline.scored(block.records, read, origins, decided)))
