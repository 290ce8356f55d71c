"""Keeps what is meant for this machine away from a proxy that is set for the outside world."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from shoal.environment import environment_with
from shoal.errors import InputError

# Only `*` will do: with a list of hosts, httpx still sets up every proxy, and fails on a kind that it does not know.
NO_PROXY = {"no_proxy": "*"}


def _is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _check_proxies(url: str) -> None:
    import httpx

    try:
        httpx.Client(verify=False).close()  # It sends nothing, and certificates are slow to load.
    except (ValueError, httpx.InvalidURL):
        raise InputError(
            f"cannot reach Prefect's server at {urlsplit(url).hostname} with these proxy settings: ALL_PROXY, "
            "HTTP_PROXY and HTTPS_PROXY take http://, https:// or socks5:// addresses, and NO_PROXY takes hosts"
        ) from None


@contextmanager
def proxies_for(url: str) -> Iterator[None]:
    """Prefect makes its own clients, here and in child processes, so only the environment can tell them."""
    if _is_this_machine(url):
        with environment_with(NO_PROXY):
            yield
    else:
        _check_proxies(url)
        yield
