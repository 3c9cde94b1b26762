"""What a worker tells the selector about a batch."""

from collections.abc import Iterable, Iterator

import numpy as np

from selid.alerts.reader import ReadResult
from selid.learning.triage import closing, escalating
from selid.log.interface import MAX_MESSAGE_BYTES
from selid.state.clusters import founding
from selid.state.codec import Candidate, candidate_message
from selid.v1 import internal_pb2 as pb
from selid.worker.pipeline import Decided

_WITH_PAYLOAD = frozenset({"payload", "printable", "packet"})


def count(read: ReadResult, decided: Decided) -> pb.Counts:
    reasons, scores = decided.judged
    return pb.Counts(
        alerts=len(read.alerts),
        skipped=read.skipped,
        rejected=len(read.rejects),
        without_payload=len([alert for alert in read.alerts if alert.payload_source not in _WITH_PAYLOAD]),
        escalated=int(escalating(reasons).sum()),
        closed=int(closing(reasons).sum()),
        novel=int(scores.novel.sum()),
        overflow=int(decided.assignment.overflow.sum()),
    )


def _parts(
    read: ReadResult, decided: Decided, counts: pb.Counts, candidates: Iterable[Candidate]
) -> Iterator[pb.Report]:
    """Prototypes come before anything that names their cluster."""
    for row in np.flatnonzero(decided.assignment.founded):
        cluster = int(decided.assignment.clusters[row])
        yield pb.Report(foundings=[founding(cluster, read.alerts[row], decided.vectors[row].tobytes())])
    clustered = ~decided.assignment.overflow
    clusters, cluster_of = np.unique(decided.assignment.clusters[clustered], return_inverse=True)
    reasons = decided.judged.reasons[clustered]
    yield pb.Report(
        counts=counts,
        clusters=clusters.tolist(),
        alerts=np.bincount(cluster_of).tolist(),
        escalated=np.bincount(cluster_of[escalating(reasons)], minlength=len(clusters)).tolist(),
        closed=np.bincount(cluster_of[closing(reasons)], minlength=len(clusters)).tolist(),
    )
    for host, time in decided.escalated_hosts.items():
        yield pb.Report(escalations=pb.Escalations(hosts={host: time}))
    for candidate in candidates:
        yield pb.Report(candidates=[candidate_message(candidate)])


def reports(
    read: ReadResult, decided: Decided, counts: pb.Counts, candidates: Iterable[Candidate]
) -> list[bytes]:
    """As few messages as fit. Protobuf messages laid end to end read as their merger."""
    messages = [bytearray()]
    for part in _parts(read, decided, counts, candidates):
        encoded = part.SerializeToString()
        if messages[-1] and len(messages[-1]) + len(encoded) > MAX_MESSAGE_BYTES:
            messages.append(bytearray())
        messages[-1] += encoded
    return list(map(bytes, messages))
