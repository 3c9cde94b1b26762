"""Cluster ids as users see them. Importing this does not load Numba."""

import re

from selid.errors import SelidError


def format_cluster(cluster: int) -> str:
    return f"c{cluster:016x}"


def parse_cluster(text: str) -> int:
    if not re.fullmatch("c[0-9a-f]{16}", text):
        raise SelidError(f"{text[:40]!r} is not a cluster id: expected 'c' and 16 lower-case hex digits")
    return int(text[1:], 16)
