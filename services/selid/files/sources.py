"""Files and pipes that can be read twice: once to see what is known, once to take in the rest."""

import io
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from selid.files.streams import CHUNK_BYTES, read_chunks

_OVERLAP_BYTES = 1024
_ROTATION_GRACE_SECONDS = 1.0
_PIPE_PATIENCE_SECONDS = 5.0
_WRITING_SECONDS = 60.0


class FileSource:
    """One open regular file. Its chunks end early if it is truncated or rewritten."""

    def __init__(self, stream: io.BufferedIOBase, path: str, *, follow: bool) -> None:
        self._descriptor = stream.fileno()
        self._path = Path(path)
        self._follow = follow
        self._rewritten = False
        self._first = b""  # kept from the preview, whose findings hold only while the file is the same

    def preview(self) -> Iterator[bytes]:
        return self._read(follow=False)

    def chunks(self) -> Iterator[bytes]:
        return self._read(follow=self._follow)

    def may_grow(self) -> bool:
        """Whether a record that the chunks left half written may yet be completed."""
        if self._follow:
            return self._rewritten  # then the rest is in the rotated copy
        return time.time() - os.fstat(self._descriptor).st_mtime < _WRITING_SECONDS

    def _read(self, *, follow: bool) -> Iterator[bytes]:
        offset, last = 0, b""
        replaced_at = None
        while True:
            chunk = os.pread(self._descriptor, CHUNK_BYTES, offset)
            # The size alone would miss a file that was truncated and has already grown back.
            if not (self._holds(self._first, 0) and self._holds(last, offset - len(last))):
                self._rewritten = True
                return
            if chunk:
                offset += len(chunk)
                self._first = self._first or chunk[:_OVERLAP_BYTES]
                last = (last + chunk[-_OVERLAP_BYTES:])[-_OVERLAP_BYTES:]
                replaced_at = None
            elif not follow:
                return
            elif self._is_replaced():
                # A writer keeps to the renamed file until it is told to open the new one.
                replaced_at = replaced_at or time.monotonic()
                if time.monotonic() - replaced_at > _ROTATION_GRACE_SECONDS:
                    return
            yield chunk

    def _holds(self, expected: bytes, offset: int) -> bool:
        return os.pread(self._descriptor, len(expected), offset) == expected

    def _is_replaced(self) -> bool:
        try:
            named = self._path.stat()
        except OSError:
            return False
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(self._descriptor))


class PipeSource:
    """A pipe cannot be wound back, so what the preview reads is kept in a temporary file."""

    def __init__(self, stream: io.BufferedIOBase, spool: IO[bytes]) -> None:
        self._chunks = read_chunks(stream)
        self._spool = spool

    def preview(self) -> Iterator[bytes]:
        """Ends when a pipe that has begun falls silent: live alerts must not wait on a comparison."""
        heard_at = None
        for chunk in self._chunks:
            if chunk:
                self._spool.write(chunk)
                heard_at = time.monotonic()
            elif heard_at and time.monotonic() - heard_at > _PIPE_PATIENCE_SECONDS:
                return
            yield chunk

    def chunks(self) -> Iterator[bytes]:
        self._spool.seek(0)
        yield from iter(lambda: self._spool.read(CHUNK_BYTES), b"")
        yield from self._chunks

    def may_grow(self) -> bool:
        return False


Source = FileSource | PipeSource
