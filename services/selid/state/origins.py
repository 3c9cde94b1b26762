"""Where the records of a batch came from."""

from selid.files.origin import file_origin
from selid.log.interface import Batch, Log
from selid.log.topics import Topic
from selid.state.messages import Origin


def origins_of(log: Log, batch: Batch) -> list[Origin]:
    name, partition = log.name(batch.topic), batch.partition
    if batch.topic != Topic.IMPORTED:
        return [Origin(name, partition, offset) for offset in batch.offsets]
    places = zip(batch.offsets, batch.keys, strict=True)
    return [Origin(name, partition, offset, *(file_origin(key) if key else ())) for offset, key in places]
