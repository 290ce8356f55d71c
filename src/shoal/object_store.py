"""S3 and the servers that speak its protocol, through Arrow's client."""

import os
import re
from collections.abc import Callable
from configparser import ConfigParser
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pyarrow import fs

from shoal.addresses import typed_passwords
from shoal.environment import environment_with
from shoal.errors import InputError
from shoal.network import PassingFault, with_retries

R = TypeVar("R")

CHUNK_BYTES = 1 << 24  # Each is one request.
_PASSING = re.compile(
    r"AWS Error (NETWORK_CONNECTION|REQUEST_TIMEOUT|SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE)"
    r"|HTTP status (429|5\d\d)|curlCode"
)
_REFUSED = re.compile(r"ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|HTTP status 40[13]")


def find_endpoint() -> str | None:
    """Arrow's client looks for it in neither place, and would turn to Amazon."""
    config, profile = ConfigParser(interpolation=None, strict=False), os.environ.get("AWS_PROFILE") or "default"
    config.read(Path(os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config").expanduser())
    written = config.get(profile if profile == "default" else f"profile {profile}", "endpoint_url", fallback=None)
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or written


class Bucket:
    """`path` is what the address names, with the bucket first."""

    def __init__(self, address: str) -> None:
        self.address, self._secret_key = address, typed_passwords(address).get("password")
        host, _, key = address.partition("://")[2].partition("/")
        self._access_key, _, self.name = host.rpartition("@")
        self.path = f"{self.name}/{key}".rstrip("/")
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise InputError(
                f"{address} names no bucket: write s3://BUCKET/FOLDER, and set AWS_ENDPOINT_URL for a host"
            )

    def __getstate__(self) -> dict[str, Any]:
        """A Dask worker makes a client of its own."""
        return {name: value for name, value in vars(self).items() if name != "_client"}

    @cached_property
    def _client(self) -> fs.S3FileSystem:
        keys = {"access_key": self._access_key, "secret_key": self._secret_key} if self._secret_key else {}
        endpoint, region = find_endpoint(), os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        # Unless told to, it must not ask the machine's metadata service for keys.
        with environment_with({"AWS_EC2_METADATA_DISABLED": os.environ.get("AWS_EC2_METADATA_DISABLED", "true")}):
            return fs.S3FileSystem(
                endpoint_override=endpoint,
                region=region or (None if endpoint else fs.resolve_s3_region(self.name)),
                retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
                connect_timeout=10,
                request_timeout=60,
                **keys,
            )

    def _ask(self, request: Callable[[], R]) -> R:
        def attempt() -> R:
            try:
                return request()
            except OSError as error:
                if error.errno is not None:  # The local disk's.
                    raise
                if _PASSING.search(text := str(error)):
                    raise PassingFault(text) from None
                advice = ". Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" if _REFUSED.search(text) else ""
                raise InputError(f"cannot use {self.address}: {text.rstrip('.')}{advice}") from None

        return with_retries(attempt, self.address)

    def is_object(self, path: str) -> bool:
        return "/" in path and self._ask(lambda: self._client.get_file_info(path).is_file)

    def objects_below(self, path: str) -> list[str]:
        found = self._ask(lambda: self._client.get_file_info(fs.FileSelector(path, True, recursive=True)))
        return [entry.path for entry in found if entry.is_file]

    def version(self, path: str) -> str:
        """Changes when the object's content does."""

        def request() -> str:
            with self._client.open_input_file(path) as file:
                return f"{file.size()} {file.metadata()['ETag'].decode()}"

        return self._ask(request)

    def download(self, path: str, target: Path) -> None:
        self._ask(lambda: self._copy(path, self._client, str(target), fs.LocalFileSystem()))

    def upload(self, source: Path, path: str) -> None:
        """The object appears whole or not at all."""
        self._ask(lambda: self._copy(str(source), fs.LocalFileSystem(), path, self._client))

    @staticmethod
    def _copy(source: str, origin: fs.FileSystem, target: str, destination: fs.FileSystem) -> None:
        fs.copy_files(source, target, origin, destination, chunk_size=CHUNK_BYTES, use_threads=False)
