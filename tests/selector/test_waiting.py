import json
from contextlib import closing

from selid.alerts.alert import alert_id
from selid.desk import Desk
from selid.log.topics import Topic
from selid.selector.service import Selector
from selid.settings import Settings
from selid.simulation.traffic import generate
from selid.state.controls import append_all


def test_a_stream_of_verdicts_does_not_keep_the_selector_from_asking(tmp_path):
    now, alerts = [1_800_000_000.0], generate(600, 0)
    words = {True: "true_positive", False: "false_positive"}
    verdicts = [
        json.dumps({"alert_id": alert_id(a.record), "verdict": words[a.attack]}).encode() for a in alerts
    ]
    with Desk(Settings(state=tmp_path), lambda: now[0]) as desk:
        desk.take_in(alert.record for alert in alerts)
        desk.label(verdicts[:150])
        desk.release()
        assert not desk.ledger().summary.standing.missing
        asked = []
        with closing(Selector(desk.log, desk.settings, lambda: now[0])) as selector:
            for verdict in verdicts[150:165]:  # no trainer runs
                append_all(desk.log, Topic.LABELS, [verdict])
                selector.catch_up()
                asked.append(desk.ledger().summary.requests)
                now[0] += 10
    assert asked[5] == 0 < asked[-1]
