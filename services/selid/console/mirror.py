"""What the console knows of the log."""

from selid.log.interface import Log
from selid.log.topics import Topic
from selid.settings import Settings
from selid.state.ledger import Ledger
from selid.state.published import Published
from selid.state.tables import arrived


class Mirror:
    def __init__(self, log: Log, settings: Settings) -> None:
        self.settings, self.ledger, self.published = settings, Ledger(), Published(log, settings)
        self._reader = log.reader(Topic.LEDGER)

    def refresh(self, *, to_end: bool = False) -> None:
        self.published.refresh()
        for key, value in arrived(self._reader, to_end=to_end):
            self.ledger.apply(key, value)

    def close(self) -> None:
        self._reader.close()
        self.published.close()
