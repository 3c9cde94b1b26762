import json
import logging
import os
import sys
from typing import NamedTuple

import pytest

from selid.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def records(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture
def selid(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("SELID_")]:
        monkeypatch.delenv(name)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["selid", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Result(stopped.value.code, *capfd.readouterr())

    yield run
    logging.basicConfig(
        handlers=[logging.NullHandler()], force=True
    )  # its handler wrote to this test's capture
