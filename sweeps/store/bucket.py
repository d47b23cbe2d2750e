"""A folder in an S3 bucket. Each write is conditional, so none replaces what it has not seen."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

from ids.errors import InputError
from ids.urls import clean_url, hiding_credentials, login_and_options
from sweeps.offline import bypass_proxy

_OPTIONS = ("endpoint_override", "scheme", "region", "tls_ca_file_path", "allow_bucket_creation")
_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class Changed(InputError):
    """An object is not as its writer last saw it."""


class Bucket:
    """A version is an object's ETag, or None for one that is absent."""

    def __init__(self, url: str) -> None:
        self.place, self._url = clean_url(url).rstrip("/"), url
        self._bucket, _, root = unquote(self.place.removeprefix("s3://")).partition("/")
        self._prefix = f"{root}/" if root else ""
        with self._reported():
            self._client = _connect(url)

    def versions(self, names: Collection[str]) -> dict[str, str]:
        """Of the files that have one of `names`, or lie in a folder that has."""
        found: dict[str, str] = {}
        waiting = [{"Prefix": self._prefix, "Delimiter": "/"}]
        with self._reported():
            pages = self._client.get_paginator("list_objects_v2")
            while waiting:
                for page in pages.paginate(Bucket=self._bucket, **waiting.pop()):
                    for folder in page.get("CommonPrefixes", []):
                        if folder["Prefix"].removeprefix(self._prefix)[:-1] in names:
                            waiting.append({"Prefix": folder["Prefix"]})
                    for entry in page.get("Contents", []):
                        parts = entry["Key"].removeprefix(self._prefix).split("/")
                        if parts[0] in names and all(p and not p.startswith(".") for p in parts):
                            found["/".join(parts)] = entry["ETag"]
        return found

    def read(self, name: str) -> tuple[bytes, str | None]:
        """Returns the content and its version."""
        with self._reported():
            try:
                answer = self._client.get_object(**self._at(name))
            except self._client.exceptions.NoSuchKey:
                return b"", None
            return answer["Body"].read(), answer["ETag"]

    def write(self, name: str, content: bytes, over: str | None) -> str:
        """Replaces the version `over`, and returns the new one."""
        condition = {"IfMatch": over} if over else {"IfNoneMatch": "*"}
        with self._reported():
            return self._client.put_object(**self._at(name), Body=content, **condition)["ETag"]

    def delete(self, name: str, version: str) -> None:
        with self._reported():
            self._client.delete_object(**self._at(name), IfMatch=version)

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    @contextmanager
    def _reported(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        with hiding_credentials(self._url):
            try:
                yield
            except ClientError as error:
                status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
                code = error.response.get("Error", {}).get("Code")
                if status == HTTPStatus.PRECONDITION_FAILED or code in _CONFLICTS:
                    raise Changed(f"something else is writing to {self.place}") from error
                raise InputError(f"cannot use {self.place}: {error}") from error
            except (BotoCoreError, OSError) as error:
                raise InputError(f"cannot use {self.place}: {error}") from error


def _connect(url: str) -> Any:
    """Takes the login and the options that pyarrow takes in a URL of data."""
    import boto3
    from botocore.config import Config

    (key, secret), options = login_and_options(url)
    if strange := [option for option in options if option not in _OPTIONS]:
        raise InputError(f"--out takes the S3 options {', '.join(_OPTIONS)}, not {strange[0]}")
    endpoint = options.get("endpoint_override")
    if endpoint and "://" not in endpoint:
        endpoint = f"{options.get('scheme', 'https')}://{endpoint}"
    bypass_proxy()
    return boto3.Session(key or None, secret or None, region_name=options.get("region")).client(
        "s3",
        endpoint_url=endpoint,
        verify=options.get("tls_ca_file_path"),
        config=Config(
            connect_timeout=10,
            retries={"mode": "standard"},
            s3={"addressing_style": "path" if endpoint else "auto"},
            # Many other stores do not know the checksums that AWS has added.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        ),
    )
