"""Maps a function over items in forked processes, and hands on the results in order."""

import fcntl
import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import chain, cycle, islice
from typing import BinaryIO, NamedTuple, TypeVar

from selid.errors import SelidError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ALONE = 3  # this many items are done here: a small input needs no more, and the lanes inherit warm kernels
_MOST_LANES = 8  # past this, the one process that reads and writes is the limit
_PIPE_BYTES = 1 << 20


class Lane(NamedTuple):
    process: int
    items: BinaryIO
    results: BinaryIO


def in_lanes(items: Iterator[Item], work: Callable[[Item], Result], finish: Callable[[Result], None]) -> None:
    """`work` must not rely on what it did before. `finish` is called as soon as a result is next."""
    count = min(len(os.sched_getaffinity(0)), _MOST_LANES) if sys.platform == "linux" else 1
    for item in islice(items, _ALONE) if count > 1 else items:
        finish(work(item))
    first = list(islice(items, 1))
    if not first:
        return
    gc.freeze()  # or each lane's collector would copy every page that it walks
    lanes: list[Lane] = []
    for _ in range(count):
        lanes.append(_fork(work, lanes))

    def collect(lane: Lane) -> None:
        try:
            finish(pickle.load(lane.results))
        except BaseException as error:
            # Nothing may follow a gap, and the reader must not wait on a lane that nobody empties.
            _kill(lanes)
            for other in lanes:
                other.results.close()
            if isinstance(error, EOFError | pickle.UnpicklingError):
                raise SelidError("a scoring process died, perhaps for lack of memory") from None
            raise

    collector = ThreadPoolExecutor(1)
    pending: list[Future[None]] = []
    try:
        for lane, item in zip(cycle(lanes), chain(first, _before_failing(items, pending))):
            pending.append(collector.submit(collect, lane))
            with suppress(BrokenPipeError):  # the collector says why
                pickle.dump(item, lane.items, pickle.HIGHEST_PROTOCOL)
                lane.items.flush()
            if len(pending) >= 2 * count:  # each lane has one item in hand and one waiting
                pending.pop(0).result()
        for future in pending:
            future.result()
    finally:
        _kill(lanes)
        collector.shutdown(cancel_futures=True)
        for lane in lanes:
            os.waitpid(lane.process, 0)
            with suppress(BrokenPipeError):
                lane.items.close()


def _before_failing(items: Iterator[Item], pending: list[Future[None]]) -> Iterator[Item]:
    """When a file cannot be read further, what came before it is still finished."""
    try:
        yield from items
    except SelidError:
        wait(pending)
        raise


def _kill(lanes: list[Lane]) -> None:
    for lane in lanes:
        os.kill(lane.process, signal.SIGKILL)


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    if sys.platform == "linux":
        with suppress(OSError):  # a smaller pipe is only slower
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


def _fork(work: Callable[[Item], Result], others: list[Lane]) -> Lane:
    (items_in, items_out), (results_in, results_out) = _pipe(), _pipe()
    if process := os.fork():
        items_in.close()
        results_out.close()
        return Lane(process, items_out, results_in)
    try:
        # With no other end open here, the lane ends when its parent does.
        for end in (items_out, results_in, *(end for lane in others for end in lane[1:])):
            end.close()
        while True:
            pickle.dump(work(pickle.load(items_in)), results_out, pickle.HIGHEST_PROTOCOL)
            results_out.flush()
    except (EOFError, BrokenPipeError, KeyboardInterrupt):
        pass
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(0)
