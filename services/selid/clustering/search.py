"""The kernels that find a vector's nearest prototype, and found one where there is none."""

import numpy as np
from numpy.typing import NDArray

from selid.clustering.intrinsics import LANES, LINE_BYTES, LINES_PER_STEP, MAX_LINES, sum_lines, word_at
from selid.clustering.store import TILE_COUNT_LIMIT, Store, chain_of, insert, mix
from selid.jit import kernel

# Bounds are float32, with a relative error under 1e-6. This margin keeps rounding from hiding a match.
_MARGIN = 1 - 1e-5


@kernel
def cluster_id(rule: np.uint64, vector: NDArray[np.uint8]) -> np.uint64:
    """Never 0. A vector of no buckets gives the rule's overflow id."""
    total = np.uint64(0)
    seed = mix(rule)
    for bucket in range(len(vector)):
        total += mix(seed ^ np.uint64(bucket << 8 | vector[bucket]))
    return max(mix(seed + total), np.uint64(1))


@kernel
def _list_lines(query: NDArray[np.uint8], positions: NDArray[np.int64]) -> tuple[int, int, int]:
    """List each bucket's line as often as the query counts it, up to MAX_LINES, padded to whole steps.

    Returns the steps, the query's highest count, and how many of its counts found no room.
    """
    listed = 0
    for bucket in range(len(query)):
        positions[np.uint64(listed)] = bucket * LINE_BYTES
        listed += query[bucket] != 0
    # Each round lists again those of the last round's buckets that have counts left.
    first = highest = 0
    while first < listed < MAX_LINES:
        highest += 1
        last = listed
        for at in range(first, last):
            position = positions[np.uint64(at)]
            positions[np.uint64(listed)] = position
            listed += query[np.uint64(position) // np.uint64(LINE_BYTES)] > highest
        first = last
    unlisted = 0
    if first < listed:
        listed, unlisted = MAX_LINES, -MAX_LINES
        for bucket in range(len(query)):
            unlisted += query[bucket]
            highest = max(highest, query[bucket])
    for at in range(listed, listed + LINES_PER_STEP):
        positions[np.uint64(at)] = len(query) * LINE_BYTES
    return (listed + LINES_PER_STEP - 1) // LINES_PER_STEP, highest, unlisted


@kernel
def _dot(left: NDArray[np.uint8], left_row: int, right: NDArray[np.uint8], right_row: int) -> float:
    total = np.int32(0)
    for bucket in range(left.shape[1]):
        total = np.int32(total + np.int32(left[left_row, bucket]) * np.int32(right[right_row, bucket]))
    return float(total)


@kernel
def assign_rows(
    store: Store,
    rules: NDArray[np.uint64],
    queries: NDArray[np.uint8],
    least_similarity: float,
    per_rule: int,
    room: int,
    clusters: NDArray[np.uint64],
    founded_slots: NDArray[np.int32],
) -> None:
    """Fill in each row's cluster, or leave 0, founding up to `room` prototypes on the way.

    Similarity is the squared cosine: one division of exact integers, so that equal cosines compare equal.
    """
    heads, slots, vectors, tiles, lines, members, scales, excess = store
    positions = np.empty(2 * max(queries.shape[1], MAX_LINES) + LINES_PER_STEP, np.int64)
    sums = np.empty(LANES, np.uint16)
    hopeful = np.empty(LANES, np.uint8)
    candidates = np.empty(LANES, np.int64)
    for row in range(len(rules)):
        rule, query = rules[row], queries[row]
        squares = _dot(queries, row, queries, row)
        best, nearest = least_similarity, np.uint64(0)
        head = heads[chain_of(rule)]

        found, slot = 0, head["slot"]
        while slot:
            candidates[found] = slot
            found += slots[slot]["rule"] == rule
            slot = slots[slot]["next"]
        count, tile = found, head["tile"]
        steps = highest = unlisted = 0
        while True:
            for candidate in range(found):
                prototype = slots[candidates[candidate]]
                dot = _dot(queries, row, vectors, candidates[candidate])
                similarity = dot * dot / (squares * prototype["squares"])
                if similarity > best or (
                    similarity == best and (nearest == 0 or prototype["cluster"] < nearest)
                ):
                    best, nearest = similarity, prototype["cluster"]

            while tile and tiles[tile]["rule"] != rule:
                tile = tiles[tile]["next"]
            if not tile:
                break
            if not steps:
                steps, highest, unlisted = _list_lines(query, positions)
            # The sums, plus the most that they can have missed, bound each lane's dot product from above.
            sum_lines(lines[tile], positions, steps, sums)
            needed = np.float32(np.sqrt(best * squares) * _MARGIN)
            weight, slack = np.float32(highest), np.float32(unlisted * TILE_COUNT_LIMIT)
            for lane in range(LANES):
                bound = np.float32(sums[lane]) + weight * excess[tile, lane] + slack
                hopeful[lane] = bound * scales[tile, lane] >= needed
            found = 0
            for first in range(0, LANES, 8):
                if word_at(hopeful, first):
                    for lane in range(first, first + 8):
                        candidates[np.uint64(found)] = members[tile, lane]
                        found += np.int64(hopeful[lane])
            count += tiles[tile]["members"]
            tile = tiles[tile]["next"]

        if nearest == 0 and room > 0 and count < per_rule:
            nearest = cluster_id(rule, query)
            founded_slots[row] = insert(store, rule, nearest, query)
            room -= 1
        clusters[row] = nearest


@kernel
def identify_rows(
    rules: NDArray[np.uint64], vectors: NDArray[np.uint8], clusters: NDArray[np.uint64]
) -> None:
    for row in range(len(rules)):
        clusters[row] = cluster_id(rules[row], vectors[row])


@kernel
def insert_rows(
    store: Store,
    rules: NDArray[np.uint64],
    vectors: NDArray[np.uint8],
    clusters: NDArray[np.uint64],
    rows: NDArray[np.int64],
    new_slots: NDArray[np.int32],
) -> None:
    for at, row in enumerate(rows):
        new_slots[at] = insert(store, rules[row], clusters[row], vectors[row])
