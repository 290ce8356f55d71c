"""Refuses a user's server on which Prefect's runner could start nothing."""

from packaging.version import Version
from prefect import get_client
from prefect.client.base import ServerType

from shoal.errors import InputError

# Earlier ones refuse the runner's step from Pending to Submitting, so every run would stay pending for ever.
OLDEST_SERVER = Version("3.6.22")


def check_server_version() -> None:
    with get_client(sync_client=True) as client:
        if client.server_type == ServerType.CLOUD:
            return
        version = Version(client.api_version())
    if version < OLDEST_SERVER:
        raise InputError(
            f"the configured Prefect server is version {version}, and `shoal serve` needs {OLDEST_SERVER} or later"
        )
