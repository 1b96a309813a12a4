"""Lambda's shared ENIs, versions and pollers."""

import pytest

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import DRAIN_TIME, HolderState, Rollout
from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.ec2 import interfaces
from tests.support import actions

KIND = KINDS["lambda"]


def states(holders):
    return {(holder.kind, holder.state) for holder in holders}


def test_every_function_on_a_shared_eni_is_a_holder(net, look, web, other):
    for name in ("first", "second", "third"):
        net.function(name, web)
    net.function("unrelated", other)
    net.delete_function("first")

    holders = look.holders(web)

    assert {holder.id for holder in holders} == {"second", "third"}
    assert all(set(holder.enis) == set(net.enis_of(web)) for holder in holders)
    assert {holder.rollout for holder in holders} == {Rollout.NEW_ENIS}
    assert look.latent(web)[0] == []


def test_an_eni_that_no_function_uses_is_draining(net, look, web):
    net.function("gone", web)
    net.delete_function("gone")

    holders = look.holders(web)

    assert states(holders) == {("lambda-eni", HolderState.DRAINING)}
    assert all(holder.unexplained and holder.settles_in == DRAIN_TIME for holder in holders)


def test_an_eni_that_lambda_could_not_delete_is_left_over(aws, net, look, web):
    net.function("gone", web)
    net.delete_function("gone", role_gone=True)
    aws.clock.advance(aws.delays.lambda_drain)
    assert states(look.holders(web)) == {("leftover-eni", HolderState.LEFTOVER)}


@pytest.mark.parametrize("description", ["AWS Lambda VPC ENI-api", "AWS Lambda VPC ENI-my-api-1"])
def test_an_eni_that_detaches_and_changes_its_type_is_deleted(aws, net, tool, web, description):
    eni = net.eni(web, "lambda", description=description)

    def detach():
        interfaces.detach(net.store, net.store.find(eni))
        net.store.update(net.store.find(eni), type="interface")

    aws.world.later(600, detach)

    assert tool.delete(web).code == 0
    assert actions(aws) == ["CreateTags", "DeleteNetworkInterface", "DeleteSecurityGroup"]


def test_a_function_accounts_for_a_detached_eni(net, look, web):
    net.function("asleep", web, idle=True)
    eni = net.eni(web, "lambda", in_use=False)

    holder = look.holder(web)

    assert (holder.id, holder.enis) == ("asleep", (eni,))
    assert look.latent(web)[0] == []


def test_an_idle_function_is_latent_and_no_holder(net, look, web, other):
    net.function("asleep", [web, other], idle=True)
    net.function("awake", web)

    assert look.holder(web).id == "awake"
    assert [str(latent) for latent in look.latent(web)[0]] == ["idle-lambda asleep"]


def test_a_published_version_is_refused_with_its_aliases(net, look, web, other):
    net.function("api", web)
    version = net.publish("api", alias="live")
    net.set_groups("api", other)

    holder = look.holder(web)

    assert (holder.key, holder.state) == (f"lambda-version:{version}", HolderState.FIXED)
    assert "alias live" in holder.way_out and "--qualifier '1'" in holder.way_out


def test_an_update_is_busy_while_the_old_eni_drains(aws, net, look, web, other):
    net.function("api", web)
    holder = look.holder(web)
    call = KIND.change(holder, [other])
    look.send(call)

    assert KIND.read(look.reader, holder).state is HolderState.BUSY
    assert states(look.holders(web)) == {("lambda-eni", HolderState.DRAINING)}
    with pytest.raises(AwsError, match="ResourceConflict") as during:
        look.send(call)
    aws.clock.advance(aws.delays.lambda_update)
    with pytest.raises(AwsError, match="PreconditionFailed") as stale:
        look.send(call)
    assert KIND.busy(during.value) and KIND.busy(stale.value)


def test_an_update_that_fails_later_is_reported(aws, net, look, web, other):
    net.function("api", web)
    net.fail_update("api")
    holder = look.holder(web)
    look.send(KIND.change(holder, [other]))
    aws.clock.advance(aws.delays.lambda_update)

    after = KIND.read(look.reader, holder)

    assert after.groups == (web,)
    assert "limit" in after.failure


@pytest.mark.parametrize(
    "message", ["Your request has been throttled by EC2", "The role cannot be assumed by Lambda."]
)
def test_lambdas_hidden_transient_errors_are_a_wait(message):
    assert KIND.busy(AwsError("lambda:Update", "InvalidParameterValueException", message))


def test_tags_that_lambda_withholds_fail_the_scan(net, look, web, monkeypatch):
    net.function("api", web)
    holder = look.holder(web)
    withheld = {"TagsError": {"ErrorCode": "AccessDeniedException", "Message": "no"}}
    get = look.reader.get
    monkeypatch.setattr(look.reader, "get", lambda *args, **params: get(*args, **params) | withheld)

    with pytest.raises(AwsError, match="lambda:ListTags"):
        KIND.read(look.reader, holder)


def test_a_self_managed_kafka_poller_is_not_taken_for_draining(net, look, web):
    net.function("consumer", [])
    mapping = net.event_source("consumer", web)

    holder = look.holder(web)

    assert (holder.id, holder.name, holder.state) == (mapping, "consumer", HolderState.FIXED)


@pytest.mark.parametrize("kind", ["msk-cluster", "msk-vpc-connection", "mq-broker", "rds-cluster"])
def test_a_poller_takes_the_groups_of_its_source(net, look, web, other, kind):
    source = net.store.find(services.create(net, kind, "events", web))
    net.function("consumer", other)
    net.event_source("consumer", web, source.arn)
    net.delete_function(net.function("gone", [web, other]))

    assert {holder.kind for holder in look.holders(web)} == {
        "managed-endpoint" if kind == "msk-vpc-connection" else kind,
        "lambda-event-source",
        "lambda-eni",
    }


def test_a_poller_that_shares_a_functions_eni_is_found_before_any_edit(net, look, web):
    net.event_source(net.function("consumer", web), web)
    assert {holder.kind for holder in look.holders(web)} == {"lambda", "lambda-event-source"}
