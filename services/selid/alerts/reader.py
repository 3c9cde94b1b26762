"""Records, as they come from a topic or a file, to alerts."""

from collections.abc import Sequence
from typing import NamedTuple

from selid.alerts.alert import Alert
from selid.alerts.dispatch import NOT_STRICT_JSON, Decode, Dispatcher
from selid.alerts.format import NOT_AN_ALERT, Document, JsonFormat, Reading, Skip, Unreadable
from selid.alerts.formats import all_formats
from selid.alerts.options import MAX_NESTING, MAX_RECORD_BYTES, ReadOptions
from selid.alerts.repair import TOO_DEEP, check_nesting

_NO_OPTIONS = ReadOptions()


class ReadResult(NamedTuple):
    alerts: list[Alert]
    rows: list[int]  # the index of each alert's record
    skipped: int  # readable but not alerts, empty records among them
    rejects: list[tuple[int, str]]  # index and cause


class AlertReader:
    """Tells formats apart record by record. Use one reader a thread.

    Records mostly come in runs of one format, so each is first decoded straight to the shape of the one
    before. Whatever that does not settle goes the dispatcher's longer way, to the same mapping.
    """

    def __init__(self, options: ReadOptions = _NO_OPTIONS) -> None:
        self._dispatcher = Dispatcher(options)
        self._decoders: dict[JsonFormat, Decode] = {}
        self._expected: tuple[JsonFormat, Decode] | None = None
        # Named fields can make an alert of any record, so no shortcut holds.
        json_formats = [] if options.fields else [f for f in all_formats() if isinstance(f, JsonFormat)]
        self._typed = {format for format in json_formats if format.shape is not Document}
        self._sieves = [format.surely_no_alert for format in json_formats if format.surely_no_alert]

    def read(self, records: Sequence[bytes | None]) -> ReadResult:
        """Never raises. Each record has exactly one outcome."""
        alerts: list[Alert] = []
        rows: list[int] = []
        rejects: list[tuple[int, str]] = []
        for row, record in enumerate(records):
            if not record:
                continue
            try:
                reading = self._read_expected(record) or self._read_any(record)
            except Unreadable as error:
                rejects.append((row, str(error)))
            except RecursionError:
                rejects.append((row, TOO_DEEP))
            except Exception as error:  # a fault in one reader must not stop the stream
                rejects.append((row, f"a fault in selid's reader ({type(error).__name__}): please report it"))
            else:
                if reading is not NOT_AN_ALERT:
                    alerts.append(reading)
                    rows.append(row)
        return ReadResult(alerts, rows, len(records) - len(alerts) - len(rejects), rejects)

    def _read_expected(self, record: bytes) -> Reading:
        size = len(record)
        if size > MAX_RECORD_BYTES:
            raise Unreadable(f"the record has {size:,} bytes; the limit is {MAX_RECORD_BYTES >> 20} MiB")
        for sieve in self._sieves:
            if sieve(record):
                return NOT_AN_ALERT
        if self._expected is None:
            return None
        format, decode = self._expected
        try:
            reading = format.read(decode(record), self._dispatcher)
        except (Unreadable, *NOT_STRICT_JSON):
            return None
        # Each level takes two bytes, and those of the payload are none of them.
        if size - (len(reading.payload) if type(reading) is Alert else 0) > 2 * MAX_NESTING:
            check_nesting(record)
        return reading

    def _read_any(self, record: bytes) -> Alert | Skip:
        dispatcher = self._dispatcher
        dispatcher.last_format = self._expected = None
        reading = dispatcher.read(record)
        if reading is None:
            raise Unreadable(_why_not_a_record(record.strip()))
        format: JsonFormat | None = dispatcher.last_format
        if format is not None and format in self._typed and record.startswith(b"{"):
            if format not in self._decoders:
                self._decoders[format] = dispatcher.exclusive_decoder(format)
            self._expected = format, self._decoders[format]
        return reading


def _why_not_a_record(text: bytes) -> str:
    if text.startswith(b"\x1f\x8b"):
        return "the record is compressed with gzip: send it uncompressed"
    if b"\0" in text[:64]:
        return "the record is binary or UTF-16: send UTF-8 text"
    if text.startswith(b"[") and text.endswith(b"]"):
        return "the record is a JSON array: send one object a record"
    if text.endswith(b"}"):
        return "the record is the tail of a JSON object whose start is missing"
    return "the record is not JSON, CEF, syslog or another known alert format"
