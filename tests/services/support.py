"""Alerts and verdicts for tests that drive the services through a Desk."""

import json
from contextlib import closing

from selid.alerts.alert import alert_id
from selid.log.topics import Topic
from selid.state.catalog import load_manifests
from selid.state.status import status_of
from selid.state.tables import entries
from selid.worker.scoring import FileScorer


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


def native(text, rule="1", **fields):
    return json.dumps({"rule_id": rule, "text": text} | fields).encode()


def backup(number, **fields):
    return native(f"nightly backup of the database finished without errors after {number} seconds", **fields)


def verdict(record, word="false_positive", **fields):
    return json.dumps({"alert_id": alert_id(record), "verdict": word} | fields).encode()


def history(record, word="false_positive", **fields):
    return json.dumps({"alert": record.decode(), "verdict": word} | fields).encode()


def published(desk, topic=Topic.SCORED):
    return [json.loads(value) for _, value in entries(desk.log, topic)]


def status(desk):
    return status_of(desk.ledger(), load_manifests(desk.log), desk.settings.daily_budget, Clock.now)


def scored(desk, *records, **settings):
    """As `selid score` prints them."""
    path, lines = desk.settings.state.parent / "scored.jsonl", []
    path.write_bytes(b"\n".join(records) + b"\n")
    FileScorer(type(desk.settings)(**dict(desk.settings) | settings), lines.append, print).score([str(path)])
    return [json.loads(line) for line in b"".join(lines).splitlines()]


def reasons(desk, *records, **settings):
    return [alert["reason"] for alert in scored(desk, *records, **settings)]


def run_for(service, clock, seconds, step=1):
    with closing(service):
        for _ in range(seconds // step):
            service.step(0)
            clock.now += step
