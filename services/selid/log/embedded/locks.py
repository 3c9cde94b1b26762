"""File locks. The kernel frees them when a process dies, however it dies."""

import fcntl
import os
import time
import uuid
from pathlib import Path
from urllib.parse import quote

from selid.log.topics import Topic

_NEW_PIN_SECONDS = 60


class FileLock:
    """Excludes every other FileLock of the same name, in this process too."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / "locks" / quote(name, safe="")
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        self.file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)

    def acquire(self, timeout: float = 0) -> bool:
        deadline = time.monotonic() + timeout
        while True:
            try:
                fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(0.002)
            else:
                return True

    def release(self) -> None:
        fcntl.flock(self.file, fcntl.LOCK_UN)

    def close(self) -> None:
        if not self.file.closed:
            self.release()  # a forked child would otherwise keep it
            self.file.close()


class Pin:
    """Shows how far a live reader has come, so that the tombstones ahead of it are kept."""

    def __init__(self, folder: Path, topic: Topic) -> None:
        self._lock = FileLock(folder, f"reader.{topic.value}.{uuid.uuid4().hex}")
        self._lock.acquire(timeout=_NEW_PIN_SECONDS)

    def move(self, offset: int) -> None:
        os.pwrite(self._lock.file.fileno(), offset.to_bytes(8), 0)

    def close(self) -> None:
        self._lock.path.unlink(missing_ok=True)
        self._lock.close()


def pinned_offsets(folder: Path, topic: Topic) -> list[int]:
    """Where the topic's live readers are. Clears away the pins of dead ones."""
    offsets = []
    for path in (folder / "locks").glob(f"reader.{topic.value}.*"):
        try:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            # A new pin exists for a moment before it is locked.
            if path.stat().st_mtime < time.time() - _NEW_PIN_SECONDS:
                path.unlink()
        except BlockingIOError:
            try:
                offsets.append(int.from_bytes(path.read_bytes()))
            except FileNotFoundError:
                continue
        except FileNotFoundError:
            continue
    return offsets
