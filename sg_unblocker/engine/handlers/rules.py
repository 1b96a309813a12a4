"""The steps that add and revoke rules. Several rules of one group share a call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json
from sg_unblocker.engine.handlers.registry import handles_several
from sg_unblocker.engine.stops import Deferred
from sg_unblocker.engine.writer import GROUP_GONE, StepFailed, Writer
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.steps import Authorize, Revoke

DUPLICATE, RULE_GONE = "InvalidPermission.Duplicate", "InvalidSecurityGroupRuleId.NotFound"


@handles_several(Authorize, "AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress")
def authorize(writer: Writer, steps: Sequence[Authorize]) -> list[Entry]:
    first = steps[0].rule
    operation = _operation("Authorize", first)
    params = {
        "GroupId": first.group_id,
        "IpPermissions": [ec2.permission(step.rule) for step in steps],
        **ec2.tag_specification("security-group-rule", first.tags),
    }

    def new_ids(answer: Json) -> dict[str, str]:
        rules = map(ec2.rule, answer.get("SecurityGroupRules", ()))
        return {replace(steps[0], rule=rule).key: rule.id for rule in rules}

    # If someone revokes one of these rules, the undo of its other group must learn of that.
    if peers := {step.rule.peer for step in steps if step.rule.peer_kind is PeerKind.GROUP}:
        writer.link(steps, first.group_id, *peers)
    writer.prepare(steps, "ec2", operation, lambda: None)
    with _reading_after_a_refusal(writer, steps):
        entries = writer.write(steps, Call("ec2", operation, params), DUPLICATE, results=new_ids)
    if entries[0].status is EntryStatus.SKIPPED:
        _correct_refused_try(writer, steps[0])
    return entries


@handles_several(Revoke, "RevokeSecurityGroupEgress", "RevokeSecurityGroupIngress")
def revoke(writer: Writer, steps: Sequence[Revoke]) -> list[Entry]:
    first = steps[0].rule
    operation = _operation("Revoke", first)
    # An id alone is not enough: the rule may have been pointed at another group since the plan.
    found = writer.prepare(steps, "ec2", operation, lambda: _rules(writer, first.group_id))
    present = []
    for step in steps:
        if rule := found.get(step.rule.key):
            _stop_if_put_back(writer, step, rule)
            present.append(replace(step, rule=rule))
        elif _just_added(writer, step):
            raise Deferred(f"for the new rule in {first.group_id} to show")
        else:
            _correct_refused_try(writer, step)

    written = {}
    if present:
        ids = [step.rule.id for step in present]
        call = Call("ec2", operation, {"GroupId": first.group_id, "SecurityGroupRuleIds": ids})
        with _reading_after_a_refusal(writer, present):
            written = {e.step.key: e for e in writer.write(present, call, RULE_GONE, GROUP_GONE)}
    return [written.get(step.key) or writer.note(step, EntryStatus.SKIPPED) for step in steps]


@contextmanager
def _reading_after_a_refusal(writer: Writer, steps: Sequence[Authorize | Revoke]) -> Iterator[None]:
    """AWS may change some of a call's rules and then refuse one. An undo must know which."""
    try:
        yield
    except AwsError as error:
        entries = [writer.tries(step)[-1] for step in steps]
        if entries[0].status is EntryStatus.PENDING and not error.may_have_landed:
            # Without an answer they stay pending, and an undo then allows for both cases.
            with suppress(AwsError):
                found = _rules(writer, steps[0].rule.group_id)
                for step, entry in zip(steps, entries, strict=True):
                    changed = (step.rule.key in found) == isinstance(step, Authorize)
                    ours = changed and not _by_someone_else(entry)
                    status = EntryStatus.DONE if ours else EntryStatus.REJECTED
                    writer.update(entry, status, error="" if ours else entry.error)
        raise


def _correct_refused_try(writer: Writer, step: Authorize | Revoke) -> None:
    """For a rule that needs no change after all: the read after a refusal may have been stale."""
    for entry in writer.tries(step):
        refused = entry.bundled and entry.status is EntryStatus.REJECTED
        if refused and entry.is_recent(writer.clock.now()) and not _by_someone_else(entry):
            writer.update(entry, EntryStatus.DONE)


def _by_someone_else(entry: Entry) -> bool:
    """Whether AWS refused the call because someone had made this very change already."""
    assert isinstance(entry.step, Authorize | Revoke)
    rule = entry.step.rule
    if isinstance(entry.step, Revoke):
        return RULE_GONE in entry.error and rule.id in entry.error
    return DUPLICATE in entry.error and rule.peer in entry.error


def _stop_if_put_back(writer: Writer, step: Revoke, rule: Rule) -> None:
    """With the id that we revoked, it is only a stale read."""
    revoked = (e.step for e in writer.tries(step) if e.status is EntryStatus.DONE)
    if writer.forward and any(isinstance(it, Revoke) and it.rule.id != rule.id for it in revoked):
        raise StepFailed("someone has put the rule back, so it is still wanted")


def _just_added(writer: Writer, step: Revoke) -> bool:
    ours = [
        entry.step
        for entry in writer.recent(step)
        if isinstance(entry.step, Authorize | Revoke) and entry.step.rule.key == step.rule.key
    ]
    return bool(ours) and isinstance(ours[-1], Authorize)


def _rules(writer: Writer, group_id: str) -> dict[str, Rule]:
    return {rule.key: rule for rule in ec2.rules(writer.reader, [group_id])}


def _operation(verb: str, rule: Rule) -> str:
    return f"{verb}SecurityGroup{'Egress' if rule.egress else 'Ingress'}"
