"""Read-only access to one account and region."""

import re
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import jmespath
from botocore import xform_name

from sg_unblocker.aws.errors import AwsError, ServiceMissing, understood
from sg_unblocker.aws.session import Aws
from sg_unblocker.model.network import Target

Json = dict[str, Any]
T = TypeVar("T")

READ_VERBS = ("BatchGet", "Describe", "Get", "List", "Lookup")

# How a service says that this region does not have one of its newer calls yet.
NO_SUCH_CALL = re.compile(
    r"^UnknownOperationException|Unknown operation|Unable to determine service/operation name"
)


class Reader:
    """Sends reads and rejects everything else. Operations go by their API names."""

    def __init__(self, aws: Aws, target: Target, check: Callable[[], None] = lambda: None) -> None:
        """`check` runs before each call, and can end a long read by raising."""
        self.target = target
        self._aws = aws
        self._check = check

    def get(self, service: str, operation: str, **params: Any) -> Json:
        """One call."""

        def call(client: Any) -> Json:
            return dict(getattr(client, xform_name(operation))(**params))

        return self._read(service, operation, call)

    def every(self, service: str, operation: str, path: str, **params: Any) -> list[Any]:
        """The items at a JMESPath, from every page."""
        return self.converted(lambda item: item, service, operation, path, **params)

    def converted(
        self, convert: Callable[[Any], T], service: str, operation: str, path: str, **params: Any
    ) -> list[T]:
        """Like `every`, but converts as it goes, so that only one raw page is in memory."""

        def call(client: Any) -> list[T]:
            pages = iter(client.get_paginator(xform_name(operation)).paginate(**params))
            items: list[T] = []
            for number, page in enumerate(pages):
                with understood(f"the answer to {operation}"):
                    items.extend(map(convert, jmespath.search(path, page) or ()))
                # The paginator does not say if another page follows, so those pay afterwards.
                if number:
                    self._aws.bucket(self.target, service, operation).take(self._check)
            return items

        return self._read(service, operation, call)

    def _read(self, service: str, operation: str, call: Callable[[Any], T]) -> T:
        if not operation.startswith(READ_VERBS):
            raise PermissionError(f"{service}:{operation} is not a read")
        try:
            with self._aws.acting_in(self.target, service, operation) as client:
                self._aws.bucket(self.target, service, operation).take(self._check)
                return call(client)
        except AwsError as error:
            # A proxy that cannot reach a host may answer with a bare HTTP status.
            unreachable = not error.code or error.code.isdigit()
            # botocore's list of regions ages, so it only confirms what the network says.
            lacks_service = unreachable and not self._aws.offers(service, self.target.region)
            lacks_call = NO_SUCH_CALL.search(f"{error.code}: {error.message}") and service != "ec2"
            if (lacks_service or lacks_call) and not error.about_credentials:
                raise ServiceMissing(error.action, "", "not offered in this region") from error
            raise


class OnceReader(Reader):
    """For one inspection: scans that ask for the same listing share one answer."""

    def __init__(self, aws: Aws, target: Target, check: Callable[[], None] = lambda: None) -> None:
        super().__init__(aws, target, check)
        self._locks: dict[str, threading.Lock] = {}
        self._answers: dict[str, list[Any]] = {}

    def every(self, service: str, operation: str, path: str, **params: Any) -> list[Any]:
        key = repr((service, operation, path, sorted(params.items())))
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._answers:
                self._answers[key] = super().every(service, operation, path, **params)
            return self._answers[key]
