"""Tell a table from other text, and find its header under whatever title it has."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

HeaderTest = Callable[[list[str]], bool]

HEAD_ROWS = 30
_DELIMITERS = ",;\t|"
_NAME = re.compile(r'(?!.*\d[:.]\d)(?=.*[^\W\d_])[^{}=<>|"\0]{1,100}|#', re.DOTALL)
_RECORD_LINE = re.compile(r'\s*[{\[]\s*["{]|<\d+>|CEF:\d')


class Header(NamedTuple):
    names: list[str]  # empty for a column without a name
    delimiter: str
    lines: int  # how many lines come before the first row of data


def all_names(cells: list[str]) -> bool:
    return all(_NAME.fullmatch(cell) for cell in cells)


def find_header(head: bytes, is_header: HeaderTest) -> Header | None:
    """Of the first rows that pass the test the widest, and of those the first."""
    text = head.decode(errors="replace")
    found = [header for delimiter in _DELIMITERS for header in _headers(text, delimiter, is_header)]
    return max(found, key=lambda header: (sum(map(bool, header.names)), -header.lines), default=None)


def _headers(text: str, delimiter: str, is_header: HeaderTest) -> Iterator[Header]:
    lines = io.StringIO(text, newline="\n").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    widest_title = 0
    try:
        for row in islice(reader, HEAD_ROWS):
            if _RECORD_LINE.match(delimiter.join(row)):
                return
            names = [cell.strip() for cell in row]
            filled = list(filter(None, names))
            if len(filled) >= 2 and is_header(filled):
                below = next((line for line in lines[reader.line_num :] if line.strip()), delimiter)
                # Under a row as wide as itself, a row of words is data, unless its names are known.
                stands_out = len(filled) > widest_title or is_header is not all_names
                if stands_out and (delimiter in below or '"' in below) and not _RECORD_LINE.match(below):
                    yield Header(names, delimiter, reader.line_num)
            widest_title = max(widest_title, len(filled))
    except csv.Error:
        return
