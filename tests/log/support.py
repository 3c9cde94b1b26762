"""Steps that the log's tests share. Run as a module, it is a worker to be killed."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from selid.log.embedded import EmbeddedLog
from selid.log.interface import AbortedError, Output, positions_after
from selid.log.kafka import KafkaLog
from selid.log.options import KafkaOptions
from selid.log.topics import Topic


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def numbered(topic, count, start=0, size=0):
    names = [b"%06d" % number for number in range(start, start + count)]
    return Output(topic, names, [name.ljust(size) for name in names])


def records(batches):
    return [pair for batch in batches for pair in zip(batch.keys, batch.values, strict=True)]


def drain(reader):
    batches = []
    reader.mark_end()
    until(lambda: batches.extend(reader.read()) or reader.at_end())
    return batches


def read_all(log, topic):
    reader = log.reader(topic)
    try:
        return drain(reader)
    finally:
        reader.close()


def values_in(log, topic):
    return [value for _, value in records(read_all(log, topic))]


def seated(member):
    until(lambda: member.keep_alive() or member.term)
    return member


def take(member, count):
    batches = []

    def has_enough():
        batches.extend(member.poll(count - len(records(batches)), 0.05))
        return len(records(batches)) >= count

    until(has_enough)
    return batches


def copy(member, batches):
    member.commit([Output(Topic.SCORED, b.keys, b.values) for b in batches], positions_after(batches))


def copy_some(member, count=100):
    if batches := member.poll(count, 0.05):
        with suppress(AbortedError):
            copy(member, batches)


@contextmanager
def child(role, where):
    """Another process on the same log: a folder, or KafkaOptions as a dict."""
    command = [sys.executable, "-m", "tests.log.support", role, json.dumps(where)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def _work(log):
    member = log.join("worker", [Topic.IMPORTED], exclusive=False)
    while True:
        if batches := member.poll(20, 0.05):
            with suppress(AbortedError):
                copy(member, batches)
                print("committed", flush=True)


def _hold(log, service):
    """Take a seat, wait for a line, then commit and say how that went."""
    member = seated(log.join(service, [Topic.IMPORTED], exclusive=service == "selector"))
    batches = take(member, 10) if service == "worker" else []
    print("holding", flush=True)
    input()
    try:
        member.commit([Output(Topic.SCORED, [b"late"], [b"late"])], positions_after(batches))
        print("committed", flush=True)
    except AbortedError:
        print("aborted", flush=True)
    while True:
        member.poll(1, 1)


if __name__ == "__main__":
    role, where = sys.argv[1], json.loads(sys.argv[2])
    opened = KafkaLog(KafkaOptions(**where)) if isinstance(where, dict) else EmbeddedLog(Path(where))
    if role == "work":
        _work(opened)
    elif role == "append":
        for number in range(30):
            opened.append([numbered(Topic.LABELS, 1, number), numbered(Topic.POOL, 1, number)])
    else:
        _hold(opened, role)
