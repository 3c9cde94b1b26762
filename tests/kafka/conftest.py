import pytest

from tests.kafka.support import new_deployment


@pytest.fixture
def deployment(broker):
    with new_deployment(broker) as empty:
        yield empty
