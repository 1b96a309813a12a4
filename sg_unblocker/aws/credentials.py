"""Who a call is signed as. A client costs about 20 ms and 1.5 MB, so accounts share them."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import boto3
import botocore.session
from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    CredentialProvider,
    CredentialResolver,
    Credentials,
    DeferredRefreshableCredentials,
    ReadOnlyCredentials,
)
from botocore.exceptions import BotoCoreError, NoCredentialsError, ProfileNotFound

from sg_unblocker.aws.errors import CredentialsError


class Renewable(Credentials):
    """Credentials that can be fetched again when AWS says that they have expired.

    botocore renews only by the expiry that it knows of. Keys from a credentials file have none,
    and a session can be revoked early.
    """

    def __init__(self, fetch: Callable[[], Credentials]) -> None:
        super().__init__("", "")
        self._fetch = fetch
        self._current: Credentials | None = None
        self._lock = threading.Lock()
        self._signed = threading.local()

    def get_frozen_credentials(self) -> ReadOnlyCredentials:
        try:
            with self._lock:
                current = self._current = self._current or self._fetch()
            self._signed.credentials = current
            return current.get_frozen_credentials()
        except (NoCredentialsError, ProfileNotFound):
            raise
        # botocore raises RuntimeError when the credentials that it fetched have expired already.
        except (BotoCoreError, RuntimeError) as error:
            self.renew()
            raise CredentialsError(str(error)) from error

    def renew(self) -> None:
        """Drops what this thread last signed with, unless another thread has done so already."""
        with self._lock:
            if self._current is getattr(self._signed, "credentials", None):
                self._current = None


def own(profile: str | None) -> Renewable:
    """The caller's credentials, found as the AWS CLI finds them."""

    def fetch() -> Credentials:
        found: Credentials | None = boto3.Session(profile_name=profile).get_credentials()
        if found is None:
            raise NoCredentialsError
        return found

    return Renewable(fetch)


def assumed(
    role_arn: str, caller: Credentials, sts: Callable[[], Any], **arguments: str | None
) -> Renewable:
    """Fetched when they are first needed, and again before they expire."""

    def fetch() -> Credentials:
        fetcher = AssumeRoleCredentialFetcher(
            client_creator=lambda *_args, **_kwargs: sts(),
            source_credentials=caller,
            role_arn=role_arn,
            extra_args={name: value for name, value in arguments.items() if value},
        )
        return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")

    return Renewable(fetch)


# No default: a call that names no account fails rather than act in the wrong one.
acting_as: ContextVar[Renewable] = ContextVar("acting_as")


def session_signing_as(signer: Callable[[], Renewable], profile: str | None) -> Any:
    """A boto3 session whose clients ask `signer` for the credentials of each call."""

    class Delegating(Credentials):
        def get_frozen_credentials(self) -> ReadOnlyCredentials:
            return signer().get_frozen_credentials()

    class Provider(CredentialProvider):
        def load(self) -> Any:
            return Delegating("", "", method="delegating")

    session = botocore.session.Session(profile=profile)
    session.register_component("credential_provider", CredentialResolver([Provider()]))
    return boto3.Session(botocore_session=session)
