import os
import uuid
from pathlib import Path

import psutil
import pytest

from helpers import write_curves
from shoal.datasets.curves import peaks


class Watched:
    """An environment whose processes can be found again, and whose use of the network is intercepted."""

    def __init__(self, folder):
        self.log, self.mark = folder / "network.log", uuid.uuid4().hex
        # Without CI and the opt-outs, which would hide the calls home that Shoal itself must turn off.
        hidden = ("CI", "DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS", "PREFECT_CLOUD", "PREFECT_LOGGING", "PYTEST")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        self.env |= {"PYTHONPATH": str(Path(__file__).parent / "watch"), "WATCH_LOG": str(self.log), "MARK": self.mark}
        self.env["SHOAL_LOCK_WAIT"] = "20"

    def processes(self):
        return [
            found
            for found in psutil.process_iter(["environ"])
            if (found.info["environ"] or {}).get("MARK") == self.mark
        ]

    def assert_only_loopback(self):
        attempts = self.log.read_text().splitlines()
        assert attempts and [line for line in attempts if not line.startswith("inside")] == []


@pytest.fixture
def watched(shoal, tmp_path):
    write_curves("days.csv", peaks(90, length=24)[0])
    watched = Watched(tmp_path)
    yield watched
    for process in watched.processes():
        process.kill()
