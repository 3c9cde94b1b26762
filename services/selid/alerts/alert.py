"""The one shape that every format is read into."""

import hashlib
from typing import Literal

import msgspec

Severity = Literal["info", "low", "medium", "high", "critical"]
Attributes = dict[str, float | str]

# Where `Alert.payload` came from, best first. The last two mean that the record had no content.
PayloadSource = Literal["payload", "printable", "packet", "http", "dns", "tls", "log", "attributes", "rule"]


class Alert(msgspec.Struct, gc=False):
    """Every string is valid Unicode. What the record does not say is None."""

    detector: str
    rule_id: str
    payload: bytes
    payload_source: PayloadSource
    rule_name: str | None = None
    source_id: str | None = None
    timestamp: str | None = None  # RFC 3339 in UTC, always as 2026-01-02T03:04:05.000006Z
    severity: Severity | None = None
    sensor: str | None = None
    src_ip: str | None = None
    dest_ip: str | None = None
    host: str | None = None  # the monitored machine the event happened on; never a network sensor
    user: str | None = None
    domain: str | None = None  # HTTP host, DNS query or TLS server name, from the record's own fields
    blocked: bool | None = None
    other_rules: tuple[str, ...] = ()  # further rules of the same detector that hit this record
    attributes: Attributes | None = None


def alert_id(record: bytes) -> str:
    """The leading letter keeps a spreadsheet from reading the id as a number."""
    return "a" + hashlib.sha256(record.strip()).hexdigest()[:32]
