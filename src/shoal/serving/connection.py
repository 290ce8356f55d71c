"""Finds the Prefect server for a command: the configured one, `shoal serve`'s, or one started for the command.

Prefect is imported late here, so that a child server can load while this process does.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from shoal.serving.child_server import ChildServer, embedded_server
from shoal.serving.endpoint import Endpoint, served_endpoint
from shoal.serving.prefect_home import provide_prefect_home
from shoal.serving.proxies import proxies_for
from shoal.serving.recording import finish_recording


def configured_url() -> str | None:
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def using_own_server(endpoint: Endpoint) -> Iterator[None]:
    """The secret is only ever set together with its server's address, so no other server can be sent it."""
    from prefect.settings import temporary_settings

    with proxies_for(endpoint.url), temporary_settings({"api.url": endpoint.url, "api.auth_string": endpoint.secret}):
        yield


class Connection:
    def __init__(self, settings: AbstractContextManager[None], child: ChildServer | None = None) -> None:
        self._settings, self._child = settings, child

    @property
    def is_starting(self) -> bool:
        """Whether `opened` will have to wait for a new server."""
        return self._child is not None

    @contextmanager
    def opened(self) -> Iterator[None]:
        if self._child:
            self._child.wait_until_up()
        with self._settings:
            try:
                yield
            finally:
                finish_recording(server_stops=self._child is not None)


@contextmanager
def prefect_connection() -> Iterator[Connection]:
    provide_prefect_home()
    served = served_endpoint()
    with ExitStack() as stack:
        child = None
        if not served and not os.environ.get("PREFECT_API_URL"):
            child = stack.enter_context(embedded_server())
        url = configured_url()  # Known only now, when it comes from a profile or a settings file.
        if served and (not url or served.is_at(url)):
            yield Connection(using_own_server(served))
        elif url:
            stack.close()
            yield Connection(proxies_for(url))
        else:
            child = child or stack.enter_context(embedded_server())
            child.begin()
            yield Connection(using_own_server(child.endpoint), child)
