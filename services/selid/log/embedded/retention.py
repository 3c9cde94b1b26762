"""Keeps the file bounded: old batches and tombstones that everyone has seen are removed."""

import heapq
import time
from contextlib import ExitStack, closing
from sqlite3 import Connection

from selid.log.embedded import tables
from selid.log.embedded.database import Database
from selid.log.embedded.locks import pinned_offsets
from selid.log.kinds import COMPACTED
from selid.log.topics import Topic

# These are kept, whatever their age, until the service has consumed them.
_CONSUMER = {
    Topic.ALERTS: "worker",
    Topic.IMPORTED: "worker",
    Topic.REPORTS: "selector",
    Topic.CONTROLS: "selector",
}
_EXPIRING = [topic for topic in Topic if topic not in COMPACTED and topic is not Topic.LABELS]
_INTERVAL_SECONDS = 10
_STEP_BYTES = 32 << 20  # removing rewrites pages, so other writers get a turn between steps
_STEP_ROWS = 20_000
_TOMBSTONE_SECONDS = 300  # for read-only readers, which leave no pin


class Retention:
    def __init__(self, database: Database, days: float, max_bytes: int) -> None:
        self._database = database
        self._seconds = days * 86_400
        self._max_bytes = max_bytes
        self._last_run = 0.0
        self.bytes_since_run = 0

    def run_if_due(self) -> None:
        now = time.time()
        is_recent = abs(now - self._last_run) < _INTERVAL_SECONDS
        if is_recent and self.bytes_since_run < min(_STEP_BYTES, self._max_bytes // 16):
            return
        self._last_run, self.bytes_since_run = now, 0
        with self._database.writing() as db:
            for topic in COMPACTED:
                self._drop_tombstones(db, topic, now)
        while True:
            with self._database.writing() as db:
                if not db.executemany("DELETE FROM batches WHERE id = ?", self._expired(db, now)).rowcount:
                    return

    def _drop_tombstones(self, db: Connection, topic: Topic, now: float) -> None:
        seen_by_all = min([tables.extent(db, topic)[0], *pinned_offsets(self._database.folder, topic)])
        db.execute(
            "DELETE FROM entries INDEXED BY tombstones WHERE topic = ? AND deleted < ? AND position < ?",
            (topic.value, now - _TOMBSTONE_SECONDS, seen_by_all),
        )

    def _expired(self, db: Connection, now: float) -> list[tuple[int]]:
        """The next batches to remove, oldest first. A backlog does not count against the size."""
        excess = -self._max_bytes
        expired: list[tuple[int]] = []
        freed = 0
        with ExitStack() as cursors:
            queues = []
            for topic in _EXPIRING:
                end, total = tables.extent(db, topic)
                consumed = tables.position(db, _CONSUMER[topic], topic) if topic in _CONSUMER else end
                excess += _bytes_before(db, topic, consumed, total) - _bytes_before(db, topic, 0, total)
                query = (
                    "SELECT id, written, length(records) FROM batches "
                    "WHERE topic = ? AND next <= ? ORDER BY next"
                )
                queues.append(cursors.enter_context(closing(db.execute(query, (topic.value, consumed)))))
            for row_id, written, size in heapq.merge(*queues):
                is_kept = freed >= excess and written >= now - self._seconds
                if is_kept or freed >= _STEP_BYTES or len(expired) >= _STEP_ROWS:
                    break
                expired.append((row_id,))
                freed += size
        return expired


def _bytes_before(db: Connection, topic: Topic, offset: int, total: int) -> int:
    """The bytes written before the first stored batch that reaches past `offset`."""
    query = "SELECT bytes_before FROM batches WHERE topic = ? AND next > ? ORDER BY next LIMIT 1"
    row = db.execute(query, (topic.value, offset)).fetchone()
    return int(row[0]) if row else total
