"""Who a call is signed as. A client costs about 20 ms and 1.5 MB, so accounts share them."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    CredentialProvider,
    Credentials,
    DeferredRefreshableCredentials,
    ReadOnlyCredentials,
)

# No default: a call that names no account fails rather than act in the wrong one.
acting_as: ContextVar[Credentials] = ContextVar("acting_as")


class _ActingCredentials(Credentials):
    def get_frozen_credentials(self) -> ReadOnlyCredentials:
        return acting_as.get().get_frozen_credentials()


class ActingProvider(CredentialProvider):
    """Has each call signed as the account that its thread is acting in."""

    def load(self) -> Any:
        return _ActingCredentials("", "", method="acting")


def assumed(
    role_arn: str, own: Credentials, sts: Callable[[], Any], **arguments: str | None
) -> Credentials:
    """Fetched when they are first needed, and again before they expire."""
    fetcher = AssumeRoleCredentialFetcher(
        client_creator=lambda *_args, **_kwargs: sts(),
        source_credentials=own,
        role_arn=role_arn,
        extra_args={name: value for name, value in arguments.items() if value},
    )
    return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
