"""The Prefect server that Shoal starts, as a child process.

It imports, waits for a line on standard input, serves, and stops when that input closes. So it ends with its
parent even if the parent is killed. Arguments: the listening socket's descriptor, `full` or `embedded`, and the
file that holds its secret.
"""

import gc
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn

from shoal.serving.guard import guarded
from shoal.serving.prefect_internals import import_server, server_app
from shoal.serving.retrying import RetryingWhenBusy
from shoal.serving.sign_in import WithSignIn

STOP_SECONDS = 10


def main() -> None:
    descriptor, mode, secret_file = sys.argv[1:]
    os.environ["PREFECT_SERVER_API_AUTH_STRING"] = Path(secret_file).read_text()
    import_server()
    if not sys.stdin.readline():
        os._exit(0)
    app = guarded(WithSignIn(RetryingWhenBusy(server_app(full=mode == "full"))))
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2))

    def stop_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True
        threading.Event().wait(STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run(sockets=[socket.socket(fileno=int(descriptor))])
    os._exit(0)  # Unloading Prefect's modules would take a second, and nothing is left to write.
