import uuid
from contextlib import ExitStack, closing

import pytest

from selid.log.embedded import EmbeddedLog
from selid.log.kafka import KafkaLog
from selid.log.options import KafkaOptions


@pytest.fixture
def keep():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def options(broker):
    prefix = f"t{uuid.uuid4().hex[:8]}"
    return KafkaOptions(broker.address, alerts_topic=f"{prefix}-alerts", prefix=prefix, partitions=2)


@pytest.fixture(params=["embedded", "kafka"])
def open_log(request, tmp_path, keep):
    """Opens the same log as often as it is called."""
    if request.param == "embedded":
        return lambda **flags: keep(EmbeddedLog(tmp_path / "state", **flags))
    options = request.getfixturevalue("options")
    return lambda **flags: keep(KafkaLog(options, **flags))


@pytest.fixture
def log(open_log):
    return open_log()
