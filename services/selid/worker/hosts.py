"""A host that has just had an alert escalated is no place to close the next one."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from selid.alerts.alert import Alert
from selid.learning.decisions import CLOSE, DECISIONS, ESCALATE, Reason
from selid.learning.triage import Reasons

_SECONDS = 3600
_REMEMBERED = 20_000


class EscalatedHosts:
    def __init__(self) -> None:
        self._latest: dict[str, float] = {}

    def apply(
        self, alerts: Sequence[Alert], reasons: Reasons, elsewhere: Mapping[str, float], now: float
    ) -> dict[str, float]:
        """Turn closes on such hosts into reviews. Returns the hosts escalated in this batch.

        Times are the alerts' own, so that a replay decides as the live stream did.
        """
        escalated = {}
        for row, host in [(row, alert.host) for row, alert in enumerate(alerts) if alert.host]:
            decision = DECISIONS[reasons[row]]
            if decision == ESCALATE:
                self._latest.pop(host, None)
                self._latest[host] = escalated[host] = _time(alerts[row], now)
                if len(self._latest) > _REMEMBERED:
                    del self._latest[next(iter(self._latest))]
            elif decision == CLOSE and (host in self._latest or host in elsewhere):
                times = (known[host] for known in (self._latest, elsewhere) if host in known)
                if any(abs(_time(alerts[row], now) - time) <= _SECONDS for time in times):
                    reasons[row] = Reason.HOST_ESCALATED
        return escalated


def _time(alert: Alert, now: float) -> float:
    return datetime.fromisoformat(alert.timestamp).timestamp() if alert.timestamp else now
