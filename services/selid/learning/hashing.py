"""Stable 64-bit keys, and sets of them held as sorted arrays."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from selid.jit import kernel

Keys = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@kernel
def mix(state: np.uint64, value: int | np.integer) -> np.uint64:
    mixed = (state ^ np.uint64(value)) * _GOLDEN
    mixed = (mixed ^ (mixed >> _HALF)) * _GOLDEN
    return np.uint64(mixed ^ (mixed >> _HALF))


@kernel
def mix_all(states: Keys, values: Keys) -> Keys:
    mixed = np.empty(len(states), np.uint64)
    for index in range(len(states)):
        mixed[index] = mix(states[index], values[index])
    return mixed


@kernel
def holds(keys: Keys, key: np.uint64) -> bool:
    """Whether the sorted `keys` hold `key`."""
    place = np.searchsorted(keys, key)
    return bool(place < len(keys) and keys[place] == key)


def text_key(*parts: str) -> int:
    return xxh3_64_intdigest("\0".join(parts).encode())


def key_set(keys: Iterable[int]) -> Keys:
    return np.unique(np.fromiter(keys, np.uint64))


def within(keys: Keys, members: Keys) -> NDArray[np.bool_]:
    """For each of `keys`, whether the sorted `members` hold it."""
    if not len(members):
        return np.zeros(len(keys), np.bool_)
    found: NDArray[np.bool_] = members[np.searchsorted(members, keys) % len(members)] == keys
    return found
