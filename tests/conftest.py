import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.broker import Broker, missing_tools

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and real alert files."""
    folder = os.environ.get("SELID_DATA")
    if not folder:
        pytest.skip("SELID_DATA does not name the folder of public data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def broker():
    """Apache Kafka on loopback. Tests keep apart by their own prefix and alerts topic."""
    if missing := missing_tools():
        pytest.skip(f"Kafka needs Java 17 and Maven, and {' and '.join(missing)} cannot be found")
    with Broker(secure=True) as running:
        yield running
