"""The key of an imported record says which file and line it came from."""

from collections.abc import Iterable


def origin_keys(file: str, positions: Iterable[int]) -> list[bytes]:
    name = file.encode(errors="replace")
    return [b"%b:%d" % (name, position) for position in positions]


def file_origin(key: bytes) -> tuple[str, int]:
    """The file as it was named, and the line where the record starts."""
    name, _, position = key.rpartition(b":")
    return name.decode(), int(position)
