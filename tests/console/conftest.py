import shutil
import uuid

import pytest

from selid.alerts.alert import alert_id
from selid.desk import Desk
from selid.settings import Settings
from selid.simulation.replay import verdict_for
from selid.simulation.traffic import generate
from tests.console.support import TOKENS, running


def settings_for(**where):
    return Settings(**where, port=0, tokens=TOKENS, daily_budget=100, max_miss_rate=0.2)


@pytest.fixture
def desk(tmp_path):
    with Desk(settings_for(state=tmp_path / "state")) as desk:
        yield desk


@pytest.fixture(params=["embedded", "kafka"])
def either(request, tmp_path):
    """A console with six open requests, on each back end."""
    where = {"state": tmp_path / "state"}
    if request.param == "kafka":
        prefix, address = f"t{uuid.uuid4().hex[:8]}", request.getfixturevalue("broker").address
        where = {"kafka": address, "topic_prefix": prefix, "alerts_topic": f"{prefix}-in", "partitions": 2}
    with Desk(settings_for(**where)) as desk:
        desk.take_in(alert.record for alert in generate(200, 0))
        desk.select(6)
        with running(desk) as console:
            yield console


@pytest.fixture
def fresh(desk):
    """Six open requests and no model."""
    desk.take_in(alert.record for alert in generate(200, 0))
    desk.select(6)
    with running(desk) as console:
        yield console


@pytest.fixture(scope="session")
def trained_state(tmp_path_factory):
    folder, traffic = tmp_path_factory.mktemp("trained") / "state", generate(1200, 0)
    with Desk(settings_for(state=folder)) as desk:
        desk.take_in(alert.record for alert in traffic[:600])
        for part in (traffic[:100], traffic[100:250]):
            desk.label(verdict_for(alert_id(alert.record), alert) for alert in part)
            desk.train()
        desk.take_in(alert.record for alert in traffic[600:])
        desk.select(40)
    return folder


@pytest.fixture
def trained(trained_state, tmp_path):
    """Two models, closed alerts and 40 open requests."""
    shutil.copytree(trained_state, tmp_path / "state")
    with Desk(settings_for(state=tmp_path / "state")) as desk, running(desk) as console:
        yield console
