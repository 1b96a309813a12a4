from functools import cache

import pytest

from sg_unblocker.aws import ec2
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import translated
from sg_unblocker.aws.reader import OnceReader, Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.holders.discover import find_holders
from sg_unblocker.holders.latent import find_latent
from sg_unblocker.model.network import Target
from sg_unblocker.sandbox import ACCOUNT, REGION, ManualClock

TARGET = Target(ACCOUNT, REGION)


@cache
def _session():
    """One for all tests, since making clients is what takes their time."""
    return Aws(region=REGION, clock=ManualClock())


class Look:
    """The holders package, pointed at the sandbox."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self.reader = Reader(_session(), TARGET)

    def scan(self, *groups):
        """Also checks what every discovery promises: that no ENI is passed over."""
        reader = OnceReader(_session(), TARGET)
        enis = ec2.enis(reader, groups)
        holders, failed = find_holders(reader, enis, frozenset(groups))
        explained = {eni for holder in holders for eni in holder.enis}
        doubted = {group for scan in failed for group in scan.groups}
        assert [e for e in enis if e.id not in explained and not doubted >= set(e.groups)] == []
        assert len({holder.key for holder in holders}) == len(holders)
        assert not any(scan.waivable for scan in failed)
        return holders, failed

    def holders(self, *groups):
        holders, failed = self.scan(*groups)
        assert failed == []
        return holders

    def holder(self, *groups):
        (holder,) = self.holders(*groups)
        return holder

    def latent(self, *group_ids):
        reader = OnceReader(_session(), TARGET)
        groups = ec2.groups(reader, values=group_ids)
        return find_latent(reader, groups, lambda: ec2.enis(reader, group_ids))

    def send(self, call: Call):
        """As an outsider, since only the engine may write."""
        client = self._sandbox.client(call.service)
        method = next(
            m for m, o in client.meta.method_to_api_mapping.items() if o == call.operation
        )
        with translated(call.service, call.operation):
            getattr(client, method)(**call.params)


@pytest.fixture
def look(aws):
    return Look(aws)


@pytest.fixture
def web(net):
    return net.group("web")


@pytest.fixture
def other(net):
    return net.group("other")
