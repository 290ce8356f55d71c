import os
import socket
import uuid
from pathlib import Path

import psutil
import pytest

from helpers import write_curves
from shoal.datasets.curves import peaks


class Watched:
    """An environment whose processes can be found again, and whose use of the network is intercepted.

    Its user has no home folder, and proxies of every kind, which are all one socket that must stay unused.
    """

    def __init__(self, folder, proxy):
        self.log, self.mark = folder / "network.log", uuid.uuid4().hex
        # Without CI and the opt-outs, which would hide the calls home that Shoal itself must turn off.
        hidden = ("CI", "DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS", "PREFECT_CLOUD", "PREFECT_LOGGING", "PYTEST")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        self.env |= {"PYTHONPATH": str(Path(__file__).parent / "watch"), "WATCH_LOG": str(self.log), "MARK": self.mark}
        self.env["SHOAL_LOCK_WAIT"] = "20"
        self.home = folder / "no" / "home"
        self.env["HOME"] = str(self.home)
        del self.env["PREFECT_HOME"]
        self._proxy, address = proxy, f"127.0.0.1:{proxy.getsockname()[1]}"
        self.env = {name: value for name, value in self.env.items() if not name.lower().endswith("_proxy")}
        self.env |= {"ALL_PROXY": f"socks5://{address}", "https_proxy": f"socks://{address}"}
        self.env |= {"HTTP_PROXY": f"http://{address}", "socks_proxy": f"socks4://{address}"}

    def processes(self):
        return [
            found
            for found in psutil.process_iter(["environ", "cmdline"])
            if (found.info["environ"] or {}).get("MARK") == self.mark
        ]

    def assert_only_loopback(self):
        attempts = self.log.read_text().splitlines()
        assert attempts and [line for line in attempts if not line.startswith("inside")] == []
        self._proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            self._proxy.accept()


@pytest.fixture
def watched(shoal, tmp_path):
    write_curves("days.csv", peaks(90, length=24)[0])
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        watched = Watched(tmp_path, proxy)
        yield watched
    for process in watched.processes():
        process.kill()
