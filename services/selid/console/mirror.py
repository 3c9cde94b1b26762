"""What the console knows of the log.

One thread at a time writes each part, and pages read without locks: they copy a dictionary before walking it.
What the selector has not taken in yet is laid over its books, so an analyst sees each action at once,
on any console and after a restart.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from google.protobuf.message import DecodeError

from selid.console.answers import Answers
from selid.console.clusters import Clusters
from selid.console.journal import WITHDRAWN, Entry, Journal
from selid.console.tail import Apply, Tail
from selid.log.interface import Log, Output
from selid.log.topics import Topic
from selid.settings import Settings
from selid.state.codec import Candidate, answer_message, candidate_of, decode_candidate
from selid.state.ledger import OPEN, Ledger
from selid.state.published import Published
from selid.state.status import ModelStatus, Status, models_of, status_of
from selid.v1 import internal_pb2 as pb


class Pooled(NamedTuple):
    cluster: int
    seen: float
    encoded: bytes


class Mirror:
    def __init__(self, log: Log, settings: Settings) -> None:
        self.log, self.settings = log, settings
        self.journal = Journal(settings.vocabulary, max(log.ends([Topic.LABELS]).values(), default=0))
        self.answers, self.clusters = Answers(log), Clusters(settings.mask_secrets)
        self.pool: dict[str, Pooled] = {}
        self.manifests: list[pb.Manifest] = []
        self.ledger, self._arriving = Ledger(), Ledger()
        self._controls: list[tuple[int, pb.Control]] = []
        # The ledger comes first, so that whatever it says was taken in is here too when it is shown.
        followed: dict[Topic, Apply] = {
            Topic.LEDGER: lambda _, key, value: self._arriving.apply(key, value),
            Topic.LABELS: self.journal.apply,
            Topic.CONTROLS: self._apply_control,
            Topic.EXAMPLES: self.answers.apply,
            Topic.POOL: self._apply_candidate,
            Topic.PROTOTYPES: self.clusters.apply_prototype,
            Topic.CLUSTERS: self.clusters.apply,
        }
        with ExitStack() as opened:
            self.published = opened.enter_context(closing(Published(log, settings)))
            self._tails = {
                topic: opened.enter_context(closing(Tail(log, topic, apply)))
                for topic, apply in followed.items()
            }
            self._opened = opened.pop_all()

    def refresh(self, *, to_end: bool = False) -> None:
        arrived = {topic for topic, tail in self._tails.items() if tail.advance(to_end=to_end)}
        if Topic.LEDGER in arrived:
            ledger = Ledger()
            ledger.requests.update(self._arriving.requests)
            ledger.bans.update(self._arriving.bans)
            ledger.summary = self._arriving.summary
            self.ledger = ledger
        self.published.refresh(to_end=to_end)
        self.manifests = list(self.published.manifests.values())

    def write(self, topic: Topic, values: Sequence[bytes]) -> None:
        """All or nothing. Returns once pages show it."""
        self.log.append([Output(topic, [None] * len(values), values)])
        self._tails[topic].advance(to_end=True)

    def close(self) -> None:
        self._opened.close()

    def _apply_candidate(self, _: int, key: str, value: bytes | None) -> None:
        if value is None:
            self.pool.pop(key, None)
        else:
            candidate = pb.Candidate.FromString(value)
            self.pool[key] = Pooled(candidate.cluster, candidate.seen, value)

    def _apply_control(self, offset: int, _: str, value: bytes | None) -> None:
        if offset >= _taken(self.ledger, Topic.CONTROLS):
            with suppress(DecodeError):  # the selector reports it
                control = pb.Control.FromString(value or b"")
                if control.WhichOneof("action") in ("ban", "lift", "pin"):
                    self._controls = [*self._pending_controls(self.ledger), (offset, control)]

    def _pending_controls(self, ledger: Ledger) -> list[tuple[int, pb.Control]]:
        return [pending for pending in self._controls if pending[0] >= _taken(ledger, Topic.CONTROLS)]

    def pending_verdicts(self, ledger: Ledger | None = None) -> dict[str, Entry]:
        return self.journal.latest_from(_taken(ledger or self.ledger, Topic.LABELS))

    def open_requests(self, now: float) -> list[pb.Request]:
        """Oldest first. One that an undo has just put back does not hold its alert yet: use `candidate`."""
        ledger = self.ledger
        pending = self.pending_verdicts(ledger)
        waiting = (
            request
            for key, request in ledger.requests.items()
            if (pending[key].verdict == WITHDRAWN if key in pending else request.state == OPEN)
            and request.expires > now
        )
        return sorted(waiting, key=lambda request: request.number)

    def candidate(self, key: str) -> Candidate | None:
        """The alert, wherever the selector's state holds it."""
        request = self.ledger.requests.get(key)
        if request and request.candidate.HasField("alert"):
            return candidate_of(request.candidate)
        if pooled := self.pool.get(key):
            return decode_candidate(pooled.encoded)
        if not ((answer := self.answers.whole([key]).get(key)) and answer.matched):
            return None
        alert, origin = answer_message(answer).alert, request.candidate.origin if request else None
        return candidate_of(pb.Candidate(alert_id=key, alert=alert, origin=origin, cluster=answer.cluster))

    def open_audits(self, now: float) -> set[str]:
        return {
            request.candidate.alert_id for request in self.open_requests(now) if request.reason == "audit"
        }

    def bans(self, now: float) -> list[pb.Ban]:
        """Newest first."""
        ledger = self.ledger
        bans = dict(ledger.bans)
        for _, control in self._pending_controls(ledger):
            if control.HasField("ban"):
                bans[control.ban.ban_id] = control.ban
            elif control.HasField("lift"):
                bans.pop(control.lift, None)
        return sorted(
            (ban for ban in bans.values() if not 0 < ban.until <= now), key=lambda ban: -ban.created
        )

    def pinned(self) -> str:
        ledger = self.ledger
        pins = [control.pin for _, control in self._pending_controls(ledger) if control.HasField("pin")]
        return pins[-1] if pins else ledger.summary.pinned

    def models(self) -> list[ModelStatus]:
        return models_of(self.manifests, self.pinned())

    def status(self, now: float) -> Status:
        status = status_of(self.ledger, self.manifests, self.settings.daily_budget, now)
        status.open_requests, status.bans = len(self.open_requests(now)), len(self.bans(now))
        return status


def _taken(ledger: Ledger, topic: Topic) -> int:
    """The first offset that the selector has not taken in."""
    return ledger.summary.offsets.get(topic.value, 0)
