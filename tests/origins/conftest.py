import os
import select
import socket
import socketserver
import threading
from pathlib import Path

import pytest

from benchmarks import servers
from shoal import network


def require(program):
    if servers.find_program(program) is None:
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip)(f"the server's program {program} is absent")


@pytest.fixture(scope="session")
def postgresql_server():
    require("initdb")
    with servers.postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def minio_server():
    require("minio")
    with servers.minio() as server:
        yield server


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(network, "PAUSES", [0.01] * 3)


class Relay(socketserver.ThreadingTCPServer):
    """Stands before a server, and cuts the next `cuts` connections once it has sent `after` bytes on one."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.port = target, self.server_address[1]
        self.cuts, self.after, self.connections, self.sent = 0, 0, 0, 0

    def finish_request(self, client, address):
        self.connections += 1
        with socket.create_connection(("127.0.0.1", self.target)) as server:
            sent = 0
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(8192):
                sent, self.sent = (total + len(data) * (ready is server) for total in (sent, self.sent))
                if self.cuts and sent > self.after:
                    self.cuts -= 1
                    return
                (client if ready is server else server).sendall(data)


@pytest.fixture
def relay_to():
    relays = []

    def start(server):
        relays.append(relay := Relay(server.port))
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        return relay

    yield start
    for relay in relays:
        relay.shutdown()
        relay.server_close()


@pytest.fixture
def files_holding():
    def find(secret):
        folders = [Path(), Path(os.environ["SHOAL_HOME"])]
        files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
        return [path for path in files if secret.encode() in path.read_bytes()]

    return find
