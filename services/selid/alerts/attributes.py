"""Named numbers and words of an alert, and the text by which they are clustered."""

import functools
import math
import re
from collections.abc import Iterable

from selid.alerts.alert import Attributes
from selid.alerts.format import Unreadable
from selid.alerts.options import MAX_ATTRIBUTES, MAX_FIELD_CHARS

_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_STEPS = "0122255555"  # a number's leading digit, rounded down to 1, 2 or 5


def read_attributes(pairs: Iterable[tuple[str, object]]) -> Attributes:
    """Numbers, also those written as strings, become finite floats. Missing values are left out."""
    attributes: Attributes = {}
    for name, value in pairs:
        if type(value) is float:
            parsed: float | str | None = value
        elif value is None:
            continue
        else:
            parsed = _parse(str(int(value) if type(value) is bool else value)[:MAX_FIELD_CHARS])
        if parsed is not None:
            attributes[name[:MAX_FIELD_CHARS]] = parsed
    if len(attributes) > MAX_ATTRIBUTES:
        raise Unreadable(f"the record has {len(attributes):,} attributes; the limit is {MAX_ATTRIBUTES:,}")
    return attributes


@functools.lru_cache(maxsize=1 << 13)
def _parse(text: str) -> float | str | None:
    text = text.strip()
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return None if text.lower() in ("", "nan") else text


def render(attributes: Attributes) -> bytes:
    """Sorted `name=value` lines without the zeros, in steps so coarse that similar rows read alike."""
    return b"\n".join(sorted([_line(name, value) for name, value in attributes.items() if value]))


@functools.lru_cache(maxsize=1 << 14)
def _line(name: str, value: float | str) -> bytes:
    if isinstance(value, str):
        return f"{name}={value}".encode()
    scientific = f"{abs(value):e}"
    step = float(_STEPS[int(scientific[0])] + scientific[8:])
    return f"{name}={math.copysign(step, value):g}".encode()
