"""How commands and the console speak to the selector."""

from collections.abc import Iterable

from selid.log.interface import Log, Output
from selid.log.topics import Topic
from selid.v1 import internal_pb2 as pb

_APPEND_BYTES = 4 << 20


def append_all(log: Log, topic: Topic, values: Iterable[bytes]) -> int:
    """Append any number of values, a few megabytes at a time. Returns how many."""
    waiting: list[bytes] = []
    count = size = 0
    for count, value in enumerate(values, 1):  # noqa: B007
        waiting.append(value)
        size += len(value)
        if size >= _APPEND_BYTES:
            log.append([Output(topic, [None] * len(waiting), waiting)])
            waiting, size = [], 0
    if waiting:
        log.append([Output(topic, [None] * len(waiting), waiting)])
    return count


def send_controls(log: Log, controls: Iterable[pb.Control]) -> int:
    return append_all(log, Topic.CONTROLS, (control.SerializeToString() for control in controls))
