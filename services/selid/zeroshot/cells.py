"""Labelled rows summed up as a bounded number of cells, each a centre with a width in every column.

A cell of many like rows is tight, so that a small departure from well-known traffic shows. A cell of one row
is wide, so that one verdict speaks for the rows around it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import kmeans_plusplus

from selid.zeroshot.columns import Columns, Matrix

Indices = NDArray[np.intp]

DENSE_CELLS = 512  # placed where the rows are
OUTLYING_CELLS = 512  # placed on the rows that those serve worst
ROWS_PER_CELL = 8
CANDIDATES = 4096
NEWEST = 256
MIN_VARIANCE = 0.002
LONE_VARIANCE = 0.01
LONE_SHARE = 0.1
PRIOR_ROWS = 1.0
WORD_COST = 20.0
WORD_GROWTH = 0.5
WORD_STEP = 3.0
OUTLYING = 10.0
CHUNK = 4096


class Cells(NamedTuple):
    """A row's distance to each cell is `[row, squares of its numbers] @ weights + bias`."""

    weights: Matrix
    bias: Matrix
    label: Indices  # ascending

    def distances(self, features: Matrix, labels: int) -> Matrix:
        """From each row to the nearest cell of each label; infinite for a label without cells."""
        present, starts = np.unique(self.label, return_index=True)
        nearest = np.full((len(features), labels), np.inf, np.float32)
        for start in range(0, len(features), CHUNK):
            chunk = features[start : start + CHUNK]
            squares = chunk[:, : len(self.weights) - features.shape[1]] ** 2
            each = np.hstack([chunk, squares]) @ self.weights + self.bias
            nearest[start : start + CHUNK, present] = np.minimum.reduceat(each, starts, axis=1)
        return nearest


def lone_widths(features: Matrix, label: Indices, columns: Columns) -> Matrix:
    """The width of a cell of one row: greatest in the columns that vary among rows with the same label."""
    numbers = features[:, : columns.first_word]
    within = np.mean([numbers[label == each].var(axis=0) for each in np.unique(label)], axis=0)
    widths = np.full(features.shape[1], 1 / WORD_STEP, np.float32)
    widths[: columns.first_word] = np.sqrt(LONE_VARIANCE + LONE_SHARE * within)
    return widths


def partition(features: Matrix, label: Indices, widths: Matrix, rng: np.random.Generator) -> Indices:
    """The cell of each row. No cell mixes labels, and cells are numbered in the order of their labels."""
    members = [np.flatnonzero(label == each) for each in np.unique(label)]
    shares = np.sqrt([len(rows) for rows in members])
    cell = np.empty(len(label), np.intp)
    cells = 0
    for rows, share in zip(members, shares / shares.sum(), strict=True):
        points = features[rows] / widths
        points -= points.mean(axis=0)
        count = max(1, min(int(share * DENSE_CELLS), len(rows) // ROWS_PER_CELL))
        centres = _dense_centres(points, count, rng)
        nearest, distance = _nearest(points, centres)
        _found_outlying(points, nearest, distance, len(centres), 1 + int(share * OUTLYING_CELLS))
        cell[rows] = cells + np.unique(nearest, return_inverse=True)[1]
        cells = cell[rows].max() + 1
    return cell


def _nearest(points: Matrix, centres: Matrix) -> tuple[Indices, Matrix]:
    nearest = np.empty(len(points), np.intp)
    halves = (centres**2).sum(axis=1) / 2
    for start in range(0, len(points), CHUNK):
        nearest[start : start + CHUNK] = (points[start : start + CHUNK] @ centres.T - halves).argmax(axis=1)
    offsets = centres[nearest]
    offsets -= points
    return nearest, np.einsum("ij,ij->i", offsets, offsets)


def _dense_centres(points: Matrix, count: int, rng: np.random.Generator) -> Matrix:
    sample = points[rng.permutation(len(points))[: 2 * CANDIDATES]]
    centres: Matrix = kmeans_plusplus(sample, count, n_local_trials=1, random_state=rng.integers(2**31))[0]
    return centres


def _found_outlying(points: Matrix, nearest: Indices, distance: Matrix, first: int, count: int) -> None:
    """Farthest row first, give the rows far from every centre cells of their own. Updates `nearest`."""
    rows = np.argsort(-distance)[:CANDIDATES]
    candidates, gap = points[rows], distance[rows]
    norms = (candidates**2).sum(axis=1)
    for cell in range(first, first + count):
        farthest = gap.argmax()
        if gap[farthest] < OUTLYING:
            break
        to_new = norms + norms[farthest] - 2 * (candidates @ candidates[farthest])
        nearest[rows[to_new < gap]] = cell
        gap = np.minimum(gap, to_new)


def describe(features: Matrix, label: Indices, cell: Indices, widths: Matrix, columns: Columns) -> Cells:
    first_word = columns.first_word
    members = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell))[:-1])
    size = np.array([len(rows) for rows in members])[:, None]
    mean = np.array([features[rows].mean(axis=0, dtype=np.float64) for rows in members])
    scatter = size * np.array([features[rows, :first_word].var(axis=0, dtype=np.float64) for rows in members])
    variance = MIN_VARIANCE + (scatter + PRIOR_ROWS * widths[:first_word] ** 2) / (size - 1 + PRIOR_ROWS)

    linear = np.zeros_like(mean)
    linear[:, :first_word] = -2 * mean[:, :first_word] / variance
    for words in columns.word_columns.values():
        at = list(words.values())
        seen = mean[:, at] > 0
        # A new word surprises more, the more rows have made do with few words.
        rows_per_word = size / seen.sum(axis=1, keepdims=True)
        linear[:, at] = ~seen * WORD_COST * (1 + WORD_GROWTH * np.log(rows_per_word))
    return Cells(
        np.hstack([linear, 1 / variance]).T.astype(np.float32, order="C"),
        (mean[:, :first_word] ** 2 / variance).sum(axis=1).astype(np.float32),
        label[[rows[0] for rows in members]],
    )
