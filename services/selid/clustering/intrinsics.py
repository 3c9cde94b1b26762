"""Word and vector operations that Numba cannot spell, as portable LLVM instructions.

None of them checks bounds, and they can be called only from a kernel. Words are little-endian, as on every
machine that ONNX Runtime ships for.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE_BYTES = 64
LANES = LINE_BYTES * 8 // 2
LINES_PER_STEP = 16
MAX_LINES = 255  # the counters have eight bits

_WORD = ir.IntType(64)
_LINE = ir.VectorType(_WORD, LINE_BYTES // 8)


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., int]:
    return cast("Callable[..., int]", intrinsic(definition))


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, each array replaced by the address of its first element."""
    return [
        context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _load(builder: Any, base: Any, index: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(base, [index]), kind.as_pointer()), align=1)


@_intrinsic
def word_at(_: Any, data: Any, position: Any) -> Any:
    """The eight bytes from `data[position]` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, index = _addresses(context, builder, signature, arguments)
        return _load(builder, base, index, _WORD)

    return types.uint64(data, types.int64), emit


@_intrinsic
def zero_bytes_below(_: Any, word: Any) -> Any:
    """How many of a word's lowest bytes are zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(builder.cttz(arguments[0], cgutils.false_bit), _WORD(3))

    return types.int64(types.uint64), emit


def _add_lines(builder: Any, counter: list[Any], lines: list[Any]) -> None:
    """Harley and Seal's tree of carry-save adders. `counter[k]` holds bit k of one count per bit of a line."""
    if len(lines) == 1:
        (carry,) = lines
        for digit in counter:
            old = builder.load(digit)
            builder.store(builder.xor(old, carry), digit)
            carry = builder.and_(old, carry)
        return
    total, carries = builder.load(counter[0]), []
    for first, second in zip(lines[::2], lines[1::2], strict=True):
        odd = builder.xor(first, second)
        carries.append(builder.or_(builder.and_(first, second), builder.and_(total, odd)))
        total = builder.xor(total, odd)
    builder.store(total, counter[0])
    _add_lines(builder, counter[1:], carries)


def _transpose_bits(builder: Any, lines: list[Any]) -> list[Any]:
    """Bit k of a byte in result s is bit s of the same byte in line k."""
    lines = list(lines)
    for distance, pattern in ((4, 0x0F), (2, 0x33), (1, 0x55)):
        shift, mask = ir.Constant(_LINE, distance), ir.Constant(_LINE, pattern * 0x0101010101010101)
        for low in (k for k in range(8) if not k & distance):
            high = low + distance
            differing = builder.and_(builder.xor(builder.lshr(lines[low], shift), lines[high]), mask)
            lines[high] = builder.xor(lines[high], differing)
            lines[low] = builder.xor(lines[low], builder.shl(differing, shift))
    return lines


@_intrinsic
def sum_lines(_: Any, tile: Any, positions: Any, steps: Any, sums: Any) -> Any:
    """Add up lines of two-bit numbers, lane by lane, into the uint16 array `sums`.

    The lines start at the first `steps * LINES_PER_STEP` byte `positions` of `tile`; at most MAX_LINES of
    them may be non-zero. Lane j has its low bit in bit `j // 32` of byte `j % 32`, and its high bit 32 bytes on.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tile, positions, steps, sums = _addresses(context, builder, signature, arguments)
        counter = [cgutils.alloca_once(builder, _LINE) for _ in range(8)]
        for digit in counter:
            builder.store(ir.Constant(_LINE, None), digit)
        with cgutils.for_range(builder, steps) as loop:
            group = builder.gep(positions, [builder.mul(loop.index, _WORD(LINES_PER_STEP))])
            starts = (builder.load(builder.gep(group, [_WORD(k)])) for k in range(LINES_PER_STEP))
            _add_lines(builder, counter, [_load(builder, tile, start, _LINE) for start in starts])

        half = LINE_BYTES // 2
        wide = ir.VectorType(ir.IntType(16), half)
        halves = [ir.VectorType(ir.IntType(32), half)(list(range(at, at + half))) for at in (0, half)]
        for bit, line in enumerate(_transpose_bits(builder, [builder.load(digit) for digit in counter])):
            counts = builder.bitcast(line, ir.VectorType(ir.IntType(8), LINE_BYTES))
            low, high = (builder.zext(builder.shuffle_vector(counts, counts, part), wide) for part in halves)
            target = builder.bitcast(builder.gep(sums, [_WORD(bit * half)]), wide.as_pointer())
            builder.store(builder.add(low, builder.add(high, high)), target, align=2)

    return types.void(tile, positions, types.int64, sums), emit
