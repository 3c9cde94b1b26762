"""Attacks that no verdict has shown: are they kept open, flagged and, after a few requests, named?"""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import datasets, kdd
from benchmarks.commands import selid, write_lines
from benchmarks.datasets import as_eve
from benchmarks.trial import Figures, run_cases, scratch_desk
from selid.alerts.alert import alert_id
from selid.learning.triage import closing
from selid.simulation.replay import Labelled, judge, replay, verdict_for

_KINDS = ("sqli", "xss", "path-traversal", "cmdi")
# For tuning, these seen attacks stand in for the paper's eight, which are then left out altogether.
_STAND_INS = ("pod", "back", "portsweep", "warezmaster", "ftp_write", "buffer_overflow", "loadmodule", "phf")


def _records(data: kdd.Kdd, rows: np.ndarray) -> Iterator[bytes]:
    """Each row has an id of its own, so that none of the many duplicates is merged on the way in."""
    for row, attributes in zip(rows.tolist(), data.attributes(rows), strict=True):
        yield msgspec.json.encode({"rule_id": "connection", "id": str(row), "attributes": attributes})


def _verdict(category: str) -> dict[str, object]:
    return (
        {"verdict": "false_positive"}
        if category == "normal"
        else {"verdict": "true_positive", "category": category}
    )


def _import_and_train(data: kdd.Kdd, rows: np.ndarray, folder: Path) -> Figures:
    history = (
        msgspec.json.encode(_verdict(category) | {"alert": msgspec.Raw(record)})
        for category, record in zip(data.category[rows].tolist(), _records(data, rows), strict=True)
    )
    runs = [
        selid(folder / "state", "label", write_lines(folder / "history", history)),
        selid(folder / "state", "train"),
    ]
    return {
        f"seconds to import and train on {len(rows):,} rows": sum(run.seconds for run in runs),
        "peak megabytes": max(run.peak_megabytes for run in runs),
    }


def _kdd(seed: int, tuning: bool, duplicates_together: bool, rounds: tuple[int, ...]) -> Figures:
    data, rng = kdd.load(), np.random.default_rng(seed)
    names = _STAND_INS if tuning else kdd.UNSEEN
    taught, held = (
        rows[~np.isin(data.name[rows], names)] for rows in data.split_seen(seed, duplicates_together)
    )
    unseen = np.flatnonzero(np.isin(data.name, names))
    with tempfile.TemporaryDirectory() as name:
        folder, state = Path(name), Path(name) / "state"

        def score(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
            """Closed, novel, novel or escalated, and of the right category."""
            scored = selid(state, "score", write_lines(folder / "alerts", _records(data, rows))).records()
            decision, novel = (
                np.array([s["decision"] for s in scored]),
                np.array([s["novel"] for s in scored]),
            )
            named = np.array([s["category"] or ("normal" if s["score"] < 0.5 else "") for s in scored])
            return decision == "close", novel, novel | (decision == "escalate"), named == data.category[rows]

        _import_and_train(data, taught, folder)
        closed, _, marked, right = score(held)
        normal = data.category[held] == "normal"
        figures = {
            "seen classes: right category": right.mean(),
            "normal rows closed": closed[normal].mean(),
            "normal rows novel or escalated": marked[normal].mean(),
        }
        closed, novel, marked, _ = score(unseen)
        figures |= {
            "unseen closed": closed.mean(),
            "unseen novel or escalated": marked.mean(),
            "unseen novel": novel.mean(),
        }
        pool = rng.permutation(np.concatenate([unseen, rng.choice(held[normal], 10_000, replace=False)]))
        write_lines(folder / "pool", _records(data, pool))
        for budget in rounds:
            requests = selid(state, "select", folder / "pool", "--budget", budget).records()
            answers = (
                {"alert_id": r["alert_id"]} | _verdict(str(data.category[int(r["source_id"])]))
                for r in requests
            )
            selid(state, "label", write_lines(folder / "answers", map(msgspec.json.encode, answers)))
            selid(state, "train")
        if rounds:
            right = score(unseen)[3]
            by_attack = {f"  {name}": right[data.name[unseen] == name].mean() for name in names}
            figures |= {
                "after 50 requests: unseen rows of the right category": right.mean(),
                "the same, averaged over the eight attacks": np.mean(list(by_attack.values())),
            } | by_attack
    return figures


def kdd_one_round(seed: int, tuning: bool) -> Figures:
    return _kdd(seed, tuning, False, (50,))


def kdd_duplicates_together(seed: int, tuning: bool) -> Figures:
    return _kdd(seed, tuning, True, ())


def kdd_import(_: int, __: bool) -> Figures:
    data = kdd.load()
    with tempfile.TemporaryDirectory() as folder:
        return _import_and_train(data, np.flatnonzero(~data.unseen), Path(folder))


def httpparams(seed: int, tuning: bool) -> Figures:
    """400 labels without one kind; then its first half joins the stream, and its second half is measured."""
    rows = datasets.httpparams()[0 if tuning else 1 :: 2]
    random.Random(seed).shuffle(rows)
    alerts = [
        Labelled(as_eve(value, n), kind != "norm", None if kind == "norm" else kind)
        for n, (value, kind) in enumerate(rows)
    ]
    figures = {}
    for kind in _KINDS:
        new = [alert for alert in alerts if alert.category == kind]
        arriving, test = new[::2], [alert.record for alert in new[1::2]]
        truth = {alert_id(alert.record): alert for alert in alerts}
        with scratch_desk() as desk:
            list(replay(desk, [alert for alert in alerts if alert.category != kind], iter((100, 100, 200))))
            before = judge(desk, [alert.record for alert in new])[1]
            desk.take_in(alert.record for alert in arriving)
            desk.label(verdict_for(request.alert_id, truth[request.alert_id]) for request in desk.select(25))
            desk.train()
            named = judge(desk, test)[1].scores.category
        figures |= {
            f"{kind}: closed before any label": closing(before.reasons).mean(),
            f"{kind}: given another kind's name before any label": np.not_equal(
                before.scores.category, None
            ).mean(),
            f"{kind}: named after 25 requests": (named == kind).mean(),
        }
    return figures


if __name__ == "__main__":
    cases = (kdd_one_round, kdd_duplicates_together, kdd_import, httpparams)
    run_cases(__doc__, {case.__name__: case for case in cases})
