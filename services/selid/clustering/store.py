"""Where prototypes lie in memory.

Each has a *slot* with its vector. A rule's first prototypes are *loose*: a search compares them one by one.
Once a rule has MIN_MEMBERS loose ones they move into a *tile*, which holds up to LANES prototypes transposed,
at two bits a count, so that one pass over a query's buckets serves them all. No tile is ever emptier than
MIN_MEMBERS and a rule has no record of its own, so memory depends only on the number of prototypes.

Loose slots and tiles hang in chains from a table indexed by a hash of the rule. Index 0 is never used and
ends a chain; the `next` of record 0 heads the chain of free records.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selid.clustering.intrinsics import LANES, LINE_BYTES
from selid.jit import kernel

MIN_MEMBERS = 64
TILE_COUNT_LIMIT = 3
CHAINS = 1 << 16

_HEAD = np.dtype([("slot", np.int32), ("tile", np.int32)])
_SLOT = np.dtype(
    [
        ("rule", np.uint64),
        ("cluster", np.uint64),
        ("squares", np.int64),
        ("next", np.int32),
        ("tile", np.int32),
    ]
)
_TILE = np.dtype([("rule", np.uint64), ("next", np.int32), ("members", np.int32)])


class Store(NamedTuple):
    heads: NDArray[Any]
    slots: NDArray[Any]
    vectors: NDArray[np.uint8]  # slot, bucket
    tiles: NDArray[Any]
    lines: NDArray[np.uint8]  # tile, byte: a line for each bucket, then one of zeros
    members: NDArray[np.int32]  # tile, lane: the slot
    scales: NDArray[np.float32]  # tile, lane: 1 / the vector's length
    excess: NDArray[np.float32]  # tile, lane: the sum of what TILE_COUNT_LIMIT cut off the counts


def new_store(size: int, capacity: int, old: Store | None = None) -> Store:
    """Room for `capacity` prototypes, starting with those of `old`. Unused room takes no physical memory."""
    slots, tiles, tile_bytes = capacity + 1, capacity // MIN_MEMBERS + 2, (size + 1) * LINE_BYTES
    unaligned = np.zeros(tiles * tile_bytes + LINE_BYTES, np.uint8)
    store = Store(
        np.zeros(CHAINS, _HEAD) if old is None else old.heads,
        np.zeros(slots, _SLOT),
        np.zeros((slots, size), np.uint8),
        np.zeros(tiles, _TILE),
        unaligned[-unaligned.ctypes.data % LINE_BYTES :][: tiles * tile_bytes].reshape(tiles, tile_bytes),
        np.zeros((tiles, LANES), np.int32),
        np.zeros((tiles, LANES), np.float32),
        np.zeros((tiles, LANES), np.float32),
    )
    if old is not None:
        for target, source in zip(store[1:4], old[1:4], strict=True):
            target[: len(source)] = source
        used = np.flatnonzero(old.tiles["members"]).max(initial=0) + 1
        for target, source in zip(store[4:], old[4:], strict=True):
            target[:used] = source[:used]
    _free_from(store.slots, 1 if old is None else len(old.slots))
    _free_from(store.tiles, 1 if old is None else len(old.tiles))
    return store


def _free_from(records: NDArray[Any], first: int) -> None:
    """Put the records from `first` on at the end of the free chain, so that used memory is reused first."""
    links, last = records["next"], 0
    while links[last]:
        last = links[last]
    if first < len(links):
        links[last] = first
        links[first:-1] = np.arange(first + 1, len(links))


@kernel
def mix(value: np.uint64) -> np.uint64:
    """SplitMix64's step. Published cluster ids depend on it."""
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def chain_of(rule: np.uint64) -> np.uint64:
    return mix(rule) & np.uint64(CHAINS - 1)


@kernel
def _flip_lane(store: Store, tile: int, lane: int, slot: int) -> int:
    """Write a vector into an empty lane, or wipe it from its own. Returns what the lane cannot hold."""
    lines, vectors = store.lines, store.vectors
    half = LINE_BYTES // 2
    byte, bit, excess = lane % half, lane // half, 0
    for bucket in range(vectors.shape[1]):
        held = min(np.int64(vectors[slot, bucket]), TILE_COUNT_LIMIT)
        excess += vectors[slot, bucket] - held
        lines[tile, np.uint64(bucket * LINE_BYTES + byte)] ^= (held & 1) << bit
        lines[tile, np.uint64(bucket * LINE_BYTES + byte + half)] ^= (held >> 1) << bit
    return excess


@kernel
def _join_tile(store: Store, tile: int, slot: int) -> None:
    members, lane = store.members, 0
    while members[tile, lane]:
        lane += 1
    members[tile, lane] = slot
    store.scales[tile, lane] = store.slots[slot]["squares"] ** -0.5
    store.excess[tile, lane] = _flip_lane(store, tile, lane, slot)
    store.tiles[tile]["members"] += 1
    store.slots[slot]["tile"] = tile


@kernel
def _unlink(records: NDArray[Any], first: int, index: int) -> int:
    """Take a record out of the chain that starts at `first`. Returns the chain's new start."""
    if first == index:
        return np.int32(records[index]["next"])  # type: ignore[return-value]
    before = first
    while records[before]["next"] != index:
        before = records[before]["next"]
    records[before]["next"] = records[index]["next"]
    return first


@kernel
def _place(store: Store, slot: int) -> None:
    slots, tiles, rule = store.slots, store.tiles, store.slots[slot]["rule"]
    head = store.heads[chain_of(rule)]
    tile = head["tile"]
    while tile:
        if tiles[tile]["rule"] == rule and tiles[tile]["members"] < LANES:
            _join_tile(store, tile, slot)
            return
        tile = tiles[tile]["next"]

    slots[slot]["tile"], slots[slot]["next"], head["slot"] = 0, head["slot"], slot
    loose = 0
    while slot:
        loose += slots[slot]["rule"] == rule
        slot = slots[slot]["next"]
    if loose < MIN_MEMBERS:
        return

    tile = tiles[0]["next"]
    tiles[0]["next"] = tiles[tile]["next"]
    tiles[tile]["rule"], tiles[tile]["next"], head["tile"] = rule, head["tile"], tile
    slot = head["slot"]
    while slot:
        if slots[slot]["rule"] == rule:
            head["slot"] = _unlink(slots, head["slot"], slot)
            _join_tile(store, tile, slot)
        slot = slots[slot]["next"]


@kernel
def insert(store: Store, rule: np.uint64, cluster: np.uint64, vector: NDArray[np.uint8]) -> int:
    """Returns the new prototype's slot. The store must have room."""
    slots, vectors, squares = store.slots, store.vectors, 0
    slot: int = slots[0]["next"]
    slots[0]["next"] = slots[slot]["next"]
    for bucket in range(len(vector)):
        vectors[slot, bucket] = vector[bucket]
        squares += np.int32(vector[bucket]) ** 2
    slots[slot]["rule"], slots[slot]["cluster"], slots[slot]["squares"] = rule, cluster, squares
    _place(store, slot)
    return slot


@kernel
def delete(store: Store, doomed: NDArray[np.int32]) -> None:
    slots, tiles, members = store.slots, store.tiles, store.members
    for slot in doomed:
        head, tile = store.heads[chain_of(slots[slot]["rule"])], slots[slot]["tile"]
        if tile:
            tiles[tile]["members"] -= 1
            dissolve = tiles[tile]["members"] < MIN_MEMBERS
            if dissolve:
                head["tile"] = _unlink(tiles, head["tile"], tile)
            for lane in range(LANES):
                member = members[tile, lane]
                if member == slot or (member and dissolve):
                    _flip_lane(store, tile, lane, member)
                    members[tile, lane] = store.scales[tile, lane] = 0
                    if member != slot:
                        _place(store, member)
            if dissolve:
                tiles[tile]["members"], tiles[tile]["next"], tiles[0]["next"] = 0, tiles[0]["next"], tile
        else:
            head["slot"] = _unlink(slots, head["slot"], slot)
        slots[slot]["next"], slots[0]["next"] = slots[0]["next"], slot
