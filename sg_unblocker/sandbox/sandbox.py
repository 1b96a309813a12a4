"""The sandbox as tests and the demo see it."""

import threading
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from types import TracebackType
from typing import Any, Self

from botocore.config import Config

from sg_unblocker.sandbox import fallback, flows, transport
from sg_unblocker.sandbox.calls import ACCOUNT, REGION, Call, Caller, Json
from sg_unblocker.sandbox.clock import Clock, RealClock
from sg_unblocker.sandbox.cloudtrail import Trail
from sg_unblocker.sandbox.ec2.records import Group, Rule
from sg_unblocker.sandbox.flows import Flow, Host
from sg_unblocker.sandbox.gateway import Gateway
from sg_unblocker.sandbox.identity import SECRET, Identities
from sg_unblocker.sandbox.network import Network, Tags
from sg_unblocker.sandbox.wire.requests import session
from sg_unblocker.sandbox.world import Region, World

# A program's own state and messages, as opposed to the network it works on.
_PLUMBING = {"dynamodb", "sns", "sqs", "sts"}
_session_lock = threading.Lock()


@cache
def _client(service: str, region: str, access_key: str, user_agent: str) -> Any:
    """Kept across sandboxes: an EC2 client costs more to make than a whole sandbox."""
    config = Config(user_agent=user_agent, retries={"total_max_attempts": 1})
    with _session_lock:
        return session().create_client(
            service,
            region,
            aws_access_key_id=access_key,
            aws_secret_access_key=SECRET,
            config=config,
        )


class Sandbox(Gateway):
    """A fresh, empty AWS. The package's docstring is the guide."""

    def __init__(self, clock: Clock | None = None) -> None:
        self.clock = clock or RealClock()
        super().__init__(World(self.clock))
        self.delays = self.world.delays
        self.quotas = self.world.quotas
        self.identities = self.world.part(Identities)
        self.trail = self.world.part(Trail).records
        self._stack = ExitStack()
        self._url: str | None = None

    def __enter__(self) -> Self:
        self._stack.callback(fallback.reset)
        self._stack.enter_context(transport.dummy_environment())
        self._stack.enter_context(transport.in_process(self))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        with self.world.lock:
            self.closed = True
            self.world.lock.notify_all()
        self._stack.close()
        if self.surprises and error is None:
            raise self.surprises[0]

    def serve(self, *, role: str | None = None, account: str = ACCOUNT) -> dict[str, str]:
        """The variables that point another process at this sandbox.

        With a `role`, that process is an outsider, such as Terraform beside the daemon.
        """
        self._url = self._url or self._stack.enter_context(transport.over_http(self))
        caller = Caller(account, role, outsider=True) if role else Caller(account)
        key = self.identities.issue(caller)
        return transport.DUMMY_ENVIRONMENT | {
            "AWS_ENDPOINT_URL": self._url,
            "AWS_ACCESS_KEY_ID": key,
        }

    def client(
        self,
        service: str,
        account: str = ACCOUNT,
        region: str = REGION,
        user_agent: str = "aws-cli/2.27.0",
        role: str = "outsider",
    ) -> Any:
        """An outsider's client. A user agent that ends in `.amazonaws.com` is an AWS service."""
        if self not in transport.OPEN:
            raise RuntimeError("The sandbox is not open")
        key = self.identities.issue(Caller(account, role, outsider=True))
        return _client(service, region, key, user_agent)

    def network(
        self, account: str = ACCOUNT, region: str = REGION, *, ipv6: bool = False, tags: Tags = None
    ) -> Network:
        with self.world.locked():
            return Network.create(self.world.region(account, region), ipv6, tags)

    def network_of(self, vpc_id: str, account: str = ACCOUNT, region: str = REGION) -> Network:
        """For building in a VPC that a client has made."""
        with self.world.locked():
            return Network(self.world.region(account, region), vpc_id)

    @property
    def writes(self) -> list[Call]:
        """The calls that asked for a change to the network, refused ones included."""
        return [call for call in self.calls if call.write and call.service not in _PLUMBING]

    def clear_calls(self) -> None:
        self.calls.clear()

    @property
    def page_size(self) -> int | None:
        """If set, listings start with an empty page and go on in pages of at most this size."""
        return self.world.page_size

    @page_size.setter
    def page_size(self, size: int | None) -> None:
        self.world.page_size = size

    def deny_role(self, account: str) -> None:
        """AssumeRole into this account fails, as it does for a missing or distrustful role."""
        self.identities.closed_accounts.add(account)

    def forward_events(self, queue_url: str) -> None:
        """Send each failed delete that CloudTrail records to this queue, as EventBridge would."""
        self.world.part(Trail).queues.append(queue_url)

    def hosts(self) -> dict[str, Host]:
        with self.world.locked():
            return flows.hosts(self.world)

    def flows(self) -> frozenset[Flow]:
        with self.world.locked():
            return frozenset(flows.flows(self.world))

    def allows(self, source: str, destination: str, port: int, protocol: str = "tcp") -> bool:
        """For any port, not only the probed ones."""
        with self.world.locked():
            wanted = Flow(source, destination, protocol, port)
            return wanted in flows.flows(self.world, {(protocol, port)})

    def state(self) -> dict[str, Json]:
        """Every resource's groups, tags and settings by id, for comparing before with after.

        Outside the default account and region, keys are `account/region/id`.
        """
        state = {}
        with self.world.locked():
            for place, region in self.world.regions.items():
                prefix = "" if place == (ACCOUNT, REGION) else "/".join((*place, ""))
                for record in region.records():
                    if entry := record.dump():
                        if isinstance(record, Group):
                            entry["rules"] = _rules(region, record)
                        state[prefix + record.id] = entry
        return state


def _rules(region: Region, group: Group) -> list[Json]:
    rules = sorted(region[Rule].linked(group.id), key=lambda rule: repr(rule.permission))
    return [
        asdict(rule.permission) | {"description": rule.description, "tags": dict(rule.tags)}
        for rule in rules
    ]
