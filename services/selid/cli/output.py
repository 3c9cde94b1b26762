"""Data goes to stdout and everything else to stderr. Control characters never reach a terminal raw."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime

_CONTROLS = "\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_IN_TEXT = re.compile(f"[\x00-\x09\x0b-\x1f{_CONTROLS}]")
_IN_JSON = re.compile(f"[{_CONTROLS}]")  # JSON has escaped the others
_EXPLAINED = 10


def _escaped(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def say(text: str) -> None:
    print(_escaped(_IN_TEXT, text), file=sys.stderr, flush=True)


def fail(message: str) -> None:
    """The last line of a run. Where logs are JSON, so is this."""
    if any(isinstance(handler.formatter, _JsonFormatter) for handler in logging.getLogger().handlers):
        logging.getLogger("selid").error("%s", message)
    else:
        say(f"selid: {message}")


def write_json(lines: bytes) -> None:
    if not lines.isascii() or b"\x7f" in lines:
        lines = _escaped(_IN_JSON, lines.decode()).encode()
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def print_records(records: Iterable[object]) -> None:
    import msgspec

    write_json(msgspec.json.Encoder().encode_lines(records))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Rejects:
    """Explains the first few, and any with a cause not seen before. Counts them all."""

    def __init__(self) -> None:
        self.count = 0
        self._causes: set[str] = set()

    def add(self, place: str, cause: str) -> None:
        self.count += 1
        kind = re.sub(r"\d+", "", cause)
        if self.count <= _EXPLAINED or (kind not in self._causes and len(self._causes) < 5 * _EXPLAINED):
            self._causes.add(kind)
            say(f"{place}: rejected: {cause}")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps(
            {"time": time, "level": record.levelname.lower(), "message": super().format(record)}
        )


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _escaped(_IN_TEXT, super().format(record))


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    text = _TextFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("selid").setLevel(logging.INFO)
