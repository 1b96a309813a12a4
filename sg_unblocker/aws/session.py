"""The clients for every account and region that one process works in."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, cast

import structlog
from botocore.config import Config
from botocore.exceptions import UnknownRegionError

from sg_unblocker.aws import credentials
from sg_unblocker.aws.credentials import Renewable, acting_as
from sg_unblocker.aws.errors import EXPIRED, IN_DOUBT, THROTTLED, translated
from sg_unblocker.aws.limits import Bucket, Limiter
from sg_unblocker.model.clock import Clock, SystemClock
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.network import Target

log = structlog.get_logger()

# CloudTrail records it, which is how we tell our own failed deletes from other people's.
USER_AGENT = "sg-unblocker"

CLIENT_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 4},
    connect_timeout=5,
    read_timeout=30,  # Longer than a long poll.
    max_pool_connections=128,
    user_agent_extra=USER_AGENT,
)
# Where a region seems to lack a service, retries would add seconds to every inspection.
ONE_TRY = CLIENT_CONFIG.merge(Config(retries={"mode": "standard", "total_max_attempts": 1}))

# Runs before botocore sends a call of this thread again, and can end the call by raising.
before_retry: ContextVar[Callable[[], object] | None] = ContextVar("before_retry", default=None)
# Empties the token bucket of the call that this thread is making in a target.
_empty_bucket: ContextVar[Callable[[], None]] = ContextVar("empty_bucket", default=lambda: None)


class Aws:
    """Safe to share between threads. The caller's own account needs no role."""

    def __init__(
        self,
        *,
        profile: str | None = None,
        region: str | None = None,
        role_name: str = "sg-unblocker",
        external_id: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.clock = clock or SystemClock()
        self.on_throttle: Callable[[], None] = lambda: None
        self._region = region
        self._role_name = role_name
        self._external_id = external_id
        self._own = credentials.own(profile)
        with translated("sts", "GetCallerIdentity"):
            self._home = credentials.session_signing_as(lambda: self._own, profile)
            self._shared = credentials.session_signing_as(acting_as.get, profile)
        self._home.events.register("needs-retry", partial(self._after_try, lambda: self._own))
        self._shared.events.register("needs-retry", partial(self._after_try, acting_as.get))
        # Calls at home can carry secrets, such as an external id, so only these are logged whole.
        self._shared.events.register("before-parameter-build", _keep_for_the_log)
        self._shared.events.register("request-created", _before_try)
        self._lock = threading.RLock()  # Sessions are not thread-safe; clients are.
        self._clients: dict[tuple[bool, str, str], Any] = {}
        self._roles: dict[str, Renewable] = {}
        self._limiters: dict[Target, Limiter] = {}

    @property
    def region(self) -> str:
        """The region to work in, unless something names another."""
        return self._region or self.home_region

    @cached_property
    def home_region(self) -> str:
        """Where the store is. It does not follow --region, which may point at any target."""
        # boto3 reads only AWS_DEFAULT_REGION; the AWS CLI and ECS also use AWS_REGION.
        with translated("sts", "GetCallerIdentity"):
            region = os.environ.get("AWS_REGION") or self._home.region_name
        if not (region or self._region):
            raise UsageError("no AWS region is set; pass --region or set AWS_REGION")
        return str(region or self._region)

    @cached_property
    def principal(self) -> str:
        """The ARN of the caller."""
        with translated("sts", "GetCallerIdentity"):
            return str(self.home_client("sts").get_caller_identity()["Arn"])

    @property
    def account(self) -> str:
        return self.principal.split(":")[4]

    @property
    def partition(self) -> str:
        return self.principal.split(":")[1]

    def home_client(self, service: str, region: str | None = None) -> Any:
        """A client with the caller's own credentials, for the store, the queue and the like."""
        return self._client(service, region or self.home_region, home=True)

    @contextmanager
    def acting_in(self, target: Target, service: str, operation: str) -> Iterator[Any]:
        """A client that acts in the target, within this block and on this thread only."""
        with translated(service, operation):
            signer = self._credentials(target.account)
            client = self._client(service, target.region, home=False)
            signing = acting_as.set(signer)
            pacing = _empty_bucket.set(self.bucket(target, service, operation).throttled)
            try:
                with structlog.contextvars.bound_contextvars(target=str(target)):
                    yield client
            finally:
                acting_as.reset(signing)
                _empty_bucket.reset(pacing)

    def warm_up(self, services: Iterable[str]) -> None:
        """Makes EC2's client while STS says who we are, and the others' in the background."""
        region = self.region

        def make_clients(*services: str) -> None:
            # Whatever fails here fails again, and is reported, when the client is needed.
            with suppress(Exception):
                for service in services:
                    self._client(service, region, home=False)

        with translated("sts", "GetCallerIdentity"):
            self.home_client("sts")
        first = threading.Thread(target=make_clients, args=("ec2",), daemon=True)
        first.start()
        _ = self.principal  # On this thread, where Ctrl-C and an MFA prompt work.
        first.join()
        threading.Thread(target=make_clients, args=tuple(services), daemon=True).start()

    def bucket(self, target: Target, service: str, operation: str) -> Bucket:
        return self._limiters.setdefault(target, Limiter(self.clock)).bucket(service, operation)

    def offers(self, service: str, region: str) -> bool:
        """False if botocore knows the region, and lists the service in others but not there."""
        # This loads the service's model, which the shared session needs anyway.
        with self._lock:
            try:
                partition = self._shared.get_partition_for_region(region)
            except UnknownRegionError:
                return True
            listed = self._shared.get_available_regions(service, partition)
            known = self._shared.get_available_regions("ec2", partition)
            # For its newest services botocore lists no regions at all.
            tracked = listed or self._shared.get_available_regions(service)
        return region in listed or not tracked or region not in known

    def _client(self, service: str, region: str, *, home: bool) -> Any:
        key = (home, service, region)
        if key not in self._clients:
            with self._lock:
                if key not in self._clients:
                    session = self._home if home else self._shared
                    config = CLIENT_CONFIG if home or self.offers(service, region) else ONE_TRY
                    try:
                        client = session.client(service, region, config=config)
                    except ValueError as error:  # Such as an AWS_ENDPOINT_URL that is no URL.
                        raise UsageError(f"the AWS settings are wrong: {error}") from error
                    self._clients[key] = client
        return self._clients[key]

    def _credentials(self, account: str) -> Renewable:
        if account == self.account:
            return self._own
        if account not in self._roles:
            role = credentials.assumed(
                f"arn:{self.partition}:iam::{account}:role/{self._role_name}",
                self._own,
                lambda: self.home_client("sts"),
                RoleSessionName=USER_AGENT,
                ExternalId=self._external_id,
            )
            self._roles.setdefault(account, role)
        return self._roles[account]

    def _after_try(self, signer: Callable[[], Renewable], **event: Any) -> float | None:
        """Runs after each try of a call. A number makes botocore try again after that long."""
        call = event["request_dict"]["context"]
        http, answer = event["response"] or (None, cast(Any, {}))
        code = answer.get("Error", {}).get("Code")
        log.debug(
            "call",
            action=f"{event['operation'].service_model.service_name}:{event['operation'].name}",
            **structlog.contextvars.get_contextvars(),
            **call.get("logged", {}),
            result=code or (http.status_code if http else "no answer"),
        )
        # An error tells only of a call's last try, so we keep track of the earlier ones.
        if code in THROTTLED:
            self.on_throttle()
            _empty_bucket.get()()
        elif http is None or http.status_code >= 500:
            call[IN_DOUBT] = True
        answer.setdefault("ResponseMetadata", {})[IN_DOUBT] = IN_DOUBT in call
        if code in EXPIRED and not call.get("renewed"):
            call["renewed"] = True
            signer().renew()
            return 0
        return None


def _keep_for_the_log(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    context["logged"] = {"params": params}


def _before_try(request: Any, **_: Any) -> None:
    if request.context.get("tried") and (check := before_retry.get()):
        # The check makes calls of its own, to which it does not apply.
        token = before_retry.set(None)
        try:
            check()
        finally:
            before_retry.reset(token)
    request.context["tried"] = True
