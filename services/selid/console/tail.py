"""Following one topic."""

import threading
import time
from collections.abc import Callable

from selid.log.interface import Log
from selid.log.topics import Topic

Apply = Callable[[int, str, bytes | None], None]

_RECORDS_AT_ONCE = 2000
_TURN_SECONDS = 1  # so that a flood in one topic does not starve the others


class Tail:
    """Gives `apply` each record's offset, key and value. Any thread may advance it, one at a time."""

    def __init__(self, log: Log, topic: Topic, apply: Apply) -> None:
        self._reader, self._apply = log.reader(topic), apply
        self._turn = threading.Lock()

    def advance(self, *, to_end: bool = False) -> bool:
        """Whether anything had arrived. With `to_end`, waits for all that is committed by now."""
        with self._turn:
            if to_end:
                self._reader.mark_end()
            deadline, arrived = time.monotonic() + _TURN_SECONDS, False
            while True:
                batches = self._reader.read(_RECORDS_AT_ONCE)
                for batch in batches:
                    for offset, key, value in zip(batch.offsets, batch.keys, batch.values, strict=True):
                        self._apply(offset, (key or b"").decode(errors="replace"), value)
                arrived |= bool(batches)
                if self._reader.at_end() if to_end else not batches or time.monotonic() > deadline:
                    return arrived
                if not batches:
                    time.sleep(0.005)

    def close(self) -> None:
        with self._turn:
            self._reader.close()
