"""Which of the published models should serve."""

from collections.abc import Iterable
from itertools import takewhile

from selid.log.interface import Log
from selid.log.topics import Topic
from selid.state.tables import Table
from selid.v1 import internal_pb2 as pb

MANIFEST = "manifest/"
SERVING, REFUSED, RETIRED = "serving", "refused", "retired"


def newest_first(manifests: Iterable[pb.Manifest]) -> list[pb.Manifest]:
    return sorted(manifests, key=lambda manifest: -manifest.number)


def preferred(manifests: Iterable[pb.Manifest], pinned: str | None) -> list[pb.Manifest]:
    """The models that may serve, best first: the pinned one, then the promoted ones back to a retirement."""
    ordered = newest_first(manifests)
    standing = takewhile(lambda manifest: manifest.outcome != RETIRED, ordered)
    choices = [m for m in ordered if m.version == pinned] + [m for m in standing if m.outcome == SERVING]
    return [manifest for manifest in choices if manifest.HasField("bundle")]


def rollback_target(manifests: Iterable[pb.Manifest], pinned: str | None) -> pb.Manifest | None:
    """The newest stored model that served before the one that serves now."""
    choices = preferred(manifests, pinned)
    return next((manifest for manifest in choices[1:] if manifest.number < choices[0].number), None)


def load_manifests(log: Log) -> list[pb.Manifest]:
    return list(Table(pb.Manifest.FromString, MANIFEST).load(log, Topic.MODELS).values())
