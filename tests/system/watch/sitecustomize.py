"""On PYTHONPATH, this stops every process from looking up, reaching or binding an address beyond loopback.

Each attempt, allowed or not, is added to the file that WATCH_LOG names.
"""

import os
import sys

LOOPBACK = {"127.0.0.1", "::1", "localhost"}


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] is not None:
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    with open(os.environ["WATCH_LOG"], "a") as log:  # noqa: PTH123
        log.write(f"{'inside' if host in LOOPBACK else 'OUTSIDE'} {event} {host} {os.getpid()}\n")
    if host not in LOOPBACK:
        raise OSError(f"blocked: {host}")


sys.addaudithook(watch)
