"""The short form of benchmarks/faults.py, and proof that its verifier can fail."""

import pytest

from benchmarks.faults import Traffic, Trial, findings
from benchmarks.processes import Deployment, verdict
from benchmarks.verifier import alert_id, committed
from tests.broker import Broker
from tests.kafka.support import QUICK

pytestmark = pytest.mark.usefixtures("broker")  # for its skip


def test_kills_a_freeze_and_a_broker_crash_lose_and_double_nothing():
    with Broker() as broker, Deployment(broker.address, kafka_config=QUICK, pool_size=3000) as deployment:
        found = Trial(broker, deployment, alerts=40_000, budget=30).run(kills=4, thorough=False)
    assert not any(found.faults().values()), found
    assert found.distinct_alerts == 40_000
    assert found.inputs == {"alerts": 40_000, "rejected": 100, "skipped": 100}
    assert found.unasked_verdicts > 150 and 0 < found.requests <= 30


def test_the_verifier_finds_what_is_doubled_or_lost_without_transactions(deployment):
    traffic = Traffic(1000)
    # A small queue draws out the time between a batch's first output and its offsets.
    deployment.settings |= {
        "transactions": False,
        "kafka_config": QUICK | {"queue.buffering.max.messages": 2},
    }
    worker = deployment.start("worker")
    scored = deployment.follow("scored")
    deployment.send_alerts(traffic.records(range(6000)))

    def is_caught_midway():
        deployment.until(scored, 0.001)
        with worker.frozen():
            written = sum(1 for _ in committed(deployment.address, f"{deployment.prefix}.scored"))
            if written > 6030 - deployment.backlog():
                worker.kill()
        return worker.ended

    deployment.until(is_caught_midway, 0.01)
    deployment.output("select", "--budget", "0", kafka_config=QUICK)
    found = findings(deployment)
    assert found.doubled > 0 and found.lost == 0 and found.wrong == 0

    # With no service running, these go nowhere.
    deployment.send_alerts([traffic.alert(6000)])
    deployment.send_verdicts([verdict(alert_id(traffic.alert(0)), True)])
    found = findings(deployment)
    assert (found.lost, found.verdicts_lost) == (1, 1) and found.miscounted >= 2
