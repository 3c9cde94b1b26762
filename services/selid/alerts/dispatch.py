"""Finds the format of one record and reads it."""

from collections.abc import Callable
from typing import Any

import msgspec

from selid.alerts.alert import Alert
from selid.alerts.documents import nest
from selid.alerts.format import NOT_AN_ALERT, Document, JsonFormat, LineFormat, Reading, Unreadable
from selid.alerts.formats import all_formats
from selid.alerts.options import MAX_WRAPPERS, ReadOptions
from selid.alerts.repair import check_nesting, fit, mend
from selid.alerts.timestamps import Timestamps

Decode = Callable[[bytes], Any]
NOT_STRICT_JSON = (msgspec.DecodeError, UnicodeDecodeError)

_BOM = b"\xef\xbb\xbf"
_PADDING = b" \t\r\n\0"
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Dispatcher:
    """The `Context` of every format. Not for use by two threads at once."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.timestamp = Timestamps(options.timezone).normalise
        self.last_format: JsonFormat | None = None  # the outermost format of the latest JSON record
        self._lines = [format for format in all_formats() if isinstance(format, LineFormat)]
        self._json = [
            (format, msgspec.json.Decoder(format.shape).decode)
            for format in all_formats()
            if isinstance(format, JsonFormat)
        ]
        self._markers = frozenset(marker for format, _ in self._json for marker in format.markers)
        self._candidates: dict[frozenset[str], list[tuple[JsonFormat, Decode]]] = {}
        self._wrappers = 0

    def exclusive_decoder(self, format: JsonFormat) -> Decode:
        """Decodes to the format's shape, and fails on a record that another format may claim."""
        own = {field.encode_name for field in msgspec.structs.fields(format.shape)}
        guards = {f"guard_{n}": marker for n, marker in enumerate(self._markers - own)}
        fields = [(name, None, msgspec.field(default=None, name=key)) for name, key in guards.items()]
        shape = msgspec.defstruct("Exclusive", fields, bases=(format.shape,), gc=False)
        return msgspec.json.Decoder(shape).decode

    def unwrap(self, record: bytes) -> Reading:
        if self._wrappers == MAX_WRAPPERS:
            raise Unreadable(f"the record is wrapped more than {MAX_WRAPPERS} times")
        self._wrappers += 1
        try:
            return self.read(record)
        finally:
            self._wrappers -= 1

    def read(self, record: bytes) -> Reading:
        """None for text of no format. Raises `Unreadable`."""
        record = record.removeprefix(_BOM).strip(_PADDING)
        if not record:
            return NOT_AN_ALERT
        if record.startswith(b"{"):
            check_nesting(record)
            try:
                return self._read_json(record)
            except NOT_STRICT_JSON:
                return self._read_json(mend(record))
        for format in self._lines:
            if found := format.pattern.match(record):
                return format.read(found, self)
        return None

    def _read_json(self, record: bytes) -> Reading:
        keys = _decode_keys(record)
        if "." in "".join(keys) and any(key.partition(".")[0] in self._markers for key in keys if "." in key):
            keys = nest(msgspec.json.decode(record))
            record = msgspec.json.encode(keys)
        outcome: Reading | Unreadable = None
        for format, decode in self._formats_for(self._markers.intersection(keys)):
            try:
                reading = format.read(_shaped(record, decode, format.shape), self)
            except Unreadable as error:
                outcome = outcome if isinstance(outcome, Unreadable) else error
                continue
            if reading is not None:
                self.last_format = format
                if isinstance(reading, Alert):
                    return reading
                outcome = outcome or reading
        if isinstance(outcome, Unreadable):
            raise outcome
        if outcome is None:
            raise Unreadable(
                "the JSON is of no known alert format: name its fields under [fields] in selid.toml"
            )
        return outcome

    def _formats_for(self, markers: frozenset[str]) -> list[tuple[JsonFormat, Decode]]:
        if markers not in self._candidates:
            if len(self._candidates) > 1024:
                self._candidates.clear()
            self._candidates[markers] = [
                (format, decode)
                for format, decode in self._json
                if markers.intersection(format.markers) or (self.options.fields and not format.markers)
            ]
        return self._candidates[markers]


def _shaped(record: bytes, decode: Decode, shape: Any) -> Any:
    try:
        return decode(record)
    except msgspec.ValidationError:
        document: Document = msgspec.json.decode(mend(record))
        return fit(document, shape)
