"""The rejects that a command's own input caused."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import msgspec

from selid.log.interface import Log
from selid.log.topics import Topic
from selid.state.messages import Rejected
from selid.state.tables import arrived


@contextmanager
def rejects_since(log: Log) -> Iterator[Callable[[], Iterator[tuple[str, str]]]]:
    """Gives a function for the place and cause of each record rejected since entering."""
    with closing(log.reader(Topic.REJECTED)) as reader:
        for _ in arrived(reader, to_end=True):
            pass

        def new() -> Iterator[tuple[str, str]]:
            for _, value in arrived(reader, to_end=True):
                reject = msgspec.json.decode(value or b"", type=Rejected)
                origin = reject.origin
                yield (
                    f"{origin.file}:{origin.position}" if origin.file else f"{origin.topic}:{origin.offset}",
                    reject.cause,
                )

        yield new
