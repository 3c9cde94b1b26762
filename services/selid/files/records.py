"""The records of a file or pipe, whatever its framing, in constant memory."""

import re
from collections.abc import Generator, Iterator
from itertools import chain

from selid.files.csv_framer import CsvFramer
from selid.files.csv_header import HEAD_ROWS, HeaderTest, find_header
from selid.files.framer import Block, Framer
from selid.files.streams import open_stream, plain_text, read_chunks
from selid.files.text_framer import TextFramer

__all__ = ["Block", "frame", "read_blocks"]

_HEAD_BYTES = 1 << 16
_MAX_BLOCK_BYTES = 4 << 20
_JSON_START = re.compile(rb"\s*+(?:\{|\[\s*+[{\]])")


def read_blocks(path: str, max_records: int = 2048) -> Iterator[Block]:
    """`-` is stdin. No block is empty, and a slow pipe yields what has arrived."""
    with open_stream(path) as stream:
        yield from (block for block in frame(read_chunks(stream), path, max_records) if block.records)


def frame(
    chunks: Iterator[bytes], name: str, max_records: int = 2048, is_header: HeaderTest | None = None
) -> Iterator[Block]:
    """An empty block says that the writer has paused."""
    text = plain_text(chunks, name)
    head, paused = yield from _read_head(text)
    if _ends_lines_with_cr(head, is_header):
        head = head.replace(b"\r", b"\n")
        text = (chunk.replace(b"\r", b"\n") for chunk in text)
    framer: Framer = TextFramer()
    if not _JSON_START.match(head) and (header := find_header(head[:_HEAD_BYTES], is_header)):
        framer = CsvFramer(header)
        head = b"".join(head.split(b"\n", header.lines)[header.lines :])
    for chunk in chain([head] if head else [], [b""] if paused else [], text):
        yield from _split(framer.push(chunk), max_records)
        if not chunk:
            yield Block([], ())
    for block in framer.finish():
        yield from _split(block, max_records)


def _read_head(text: Iterator[bytes]) -> Generator[Block, None, tuple[bytes, bool]]:
    """Enough to tell a table from other text, and whether the writer has paused there."""
    head = b""
    for chunk in text:
        head += chunk
        if len(head) >= _HEAD_BYTES or head.count(b"\n") > HEAD_ROWS or _JSON_START.match(head):
            break
        if not chunk:
            if b"\n" in head.lstrip():
                return head, True
            yield Block([], ())
    return head, False


def _ends_lines_with_cr(head: bytes, is_header: HeaderTest | None) -> bool:
    """As Excel's "CSV (Macintosh)" does, which keeps line feeds for the breaks inside a cell."""
    first_line, line_feed, _ = head[:_HEAD_BYTES].partition(b"\n")
    if b"\r" not in first_line.rstrip(b"\r"):
        return False
    if line_feed:
        return find_header(first_line.replace(b"\r", b"\n"), is_header) is not None
    return True


def _split(block: Block, max_records: int) -> Iterator[Block]:
    records, positions, unfinished = block
    for start in range(0, len(records), max_records):
        part = Block(records[start : start + max_records], positions[start : start + max_records], unfinished)
        if len(part.records) > 1 and sum(map(len, part.records)) > _MAX_BLOCK_BYTES:
            yield from _split(part, (len(part.records) + 1) // 2)
        else:
            yield part
