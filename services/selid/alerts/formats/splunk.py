"""What Splunk's HTTP Event Collector takes, and what its search export gives."""

import contextlib

import msgspec

from selid.alerts.format import NOT_AN_ALERT, Context, JsonFormat, Reading, Unreadable, delivered
from selid.alerts.values import Named, Scalar, Short, name_of


class Row(msgspec.Struct, gc=False):
    event: msgspec.Raw = msgspec.Raw()
    result: msgspec.Raw = msgspec.Raw()
    raw: str | None = msgspec.field(default=None, name="_raw")
    preview: bool | None = None
    time: Scalar = None
    indexed_time: Scalar = msgspec.field(default=None, name="_time")
    host: Named | Short = None
    sourcetype: Short = None
    index: Short = None
    ecs_time: Scalar = msgspec.field(default=None, name="@timestamp")  # ECS has an `event` of its own


def read(row: Row, context: Context) -> Reading:
    if row.preview is not None:
        return _export_row(row, context)
    event = bytes(row.event)
    if row.raw:
        reading = context.unwrap(row.raw.encode()) or NOT_AN_ALERT
    elif row.ecs_time:
        return None
    elif event.startswith(b"{"):
        reading = context.unwrap(event)
    elif event.startswith(b'"'):
        reading = context.unwrap(msgspec.json.decode(event).encode())
        reading = reading or (NOT_AN_ALERT if row.sourcetype or row.index else None)
    else:
        return context.unwrap(bytes(row.result)) if bytes(row.result).startswith(b"{") else None
    return delivered(reading, name_of(row.host), context.timestamp(row.time or row.indexed_time))


def _export_row(row: Row, context: Context) -> Reading:
    """A preview comes again as a final row. A row of statistics is of no format, and no alert."""
    if row.preview:
        return NOT_AN_ALERT
    result = bytes(row.result)
    if b'"_raw"' in result:
        return context.unwrap(result)
    with contextlib.suppress(Unreadable):
        return context.unwrap(result) or NOT_AN_ALERT
    return NOT_AN_ALERT


FORMAT = JsonFormat(75, ("event", "result", "preview", "_raw"), Row, read)
