"""Brings the JSON of a record that an earlier release stored up to the current format.

A record is upgraded each time that it is read, and stored in the new format only when it next
changes. So there is no moment at which a store is half migrated. These functions use nothing of
the model, because they must keep meaning the same when the model changes.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

Json = dict[str, Any]


def upgraded(kind: str, record: Json) -> Json:
    """`kind` is "job", "entry" or "attempt". Format 1 did not say which format it was."""
    for version in range(record.get("format", 1), len(MIGRATIONS) + 1):
        record = MIGRATIONS[version][kind](record)
    return record


def _job_1(old: Json) -> Json:
    request, in_grace = dict(old["request"]), old["state"] == "grace"
    request["subject_id"] = request.pop("group_id")
    veto = request.pop("veto")
    request["unlisted_in"] = veto.rpartition(" ")[2]
    kept = ("id", "target", "state", "created", "updated", "batch", "started", "placeholders")
    vanished = old["detail"] == "it was already gone when we looked"
    waiting = {
        "reason": old["detail"].removeprefix("waiting "),
        "since": old["waiting_since"],
        "typical": old["typical_wait"],
        "until": old["not_before"] if in_grace else None,
    }
    undo = {
        "round": old["undo_round"],
        "why": old["stopped_because"],
        "asked_by": old["undo_asked_by"],
        "result": {
            "restored_as": old["restored_as"],
            "differences": old["not_put_back"],
            "incomplete": old["state"] == "rollback-incomplete",
            "pending_rules": old["owed"],
        },
    }
    return {key: old[key] for key in kept} | {
        "request": request,
        "subject": old["group"],
        "plan": {
            "approval": _approval_1(old),
            "steps": old["planned"],
            "kinds": old["kinds"],
            "cuts_live_traffic": old["cuts_live_traffic"],
            "policy_hash": old["policy_hash"],
        },
        "schedule": {
            "due": min(old["due"], old["updated"]),
            "idle_passes": old["looks"],
            # During a soak, this field held the soak's end.
            "last_progress": min(old["progressed"], old["updated"]),
            "driver": "command" if request["trigger"] == "cli" else "daemon",
        },
        "waiting": waiting if in_grace or (old["detail"] and not vanished) else None,
        "refusals": [
            {"why": "as_recorded", "subject": it["holder"], "data": _sentences_1(it)}
            for it in old["refusals"]
        ],
        "undo": undo if old["undo_round"] else None,
        "mirror": old["mirror"],
        "vanished": vanished,
        # Its notice gave no traffic and may not have arrived. Without this, it is announced anew.
        "tagged": old["tagged"] and not in_grace,
        "dry_run": old["state"] == "dry-run",
    }


def _sentences_1(refusal: Json) -> Json:
    return {"reason": refusal["reason"], "next_step": refusal["next_step"]}


def _approval_1(old: Json) -> Json:
    """Format 1 kept the live holders, the rules of a replacement, and the steps as text.

    It did not keep the traffic. The most that its plan can have shown as lost is the group's own
    rules and those that it was to revoke, and that only if there was a live holder to take it off.
    """
    keys = sorted(old["consent"] or ())
    holders = [key.partition(":") for key in keys if not key.startswith("sg-")]
    loses = holders and old["request"]["mode"] != "keep"
    deletes = (re.match(r"delete (leftover-eni) (\S+)", step) for step in old["planned"])
    return {
        "edited": [{"kind": kind, "id": resource} for kind, _, resource in holders],
        "lost": [*old["group"]["rules"], *_planned_revokes_1(old)] if loses else [],
        "gained": [_rule_of_key_1(key) for key in keys if key.startswith("sg-")],
        "deleted": [{"kind": found[1], "id": found[2]} for found in deletes if found],
    }


def _rule_of_key_1(key: str) -> Json:
    owner, direction, ports, peer = key.split(" ")
    protocol, low, high = ports.split(":")
    return _rule_1(owner, direction == "out", protocol, int(low), int(high), peer)


def _planned_revokes_1(old: Json) -> Iterator[Json]:
    peer = old["group"]["id"]
    # The whole name, since a name can itself look like the rest of the sentence.
    named = re.escape(f"{peer} ({old['group']['name']})")
    for step in old["planned"]:
        if found := re.match(rf"revoke ([-\w /]+?) (to|from) {named} in (sg-\w+)", step):
            yield _rule_1(found[3], found[2] == "to", *_ports_1(found[1]), peer)


def _ports_1(words: str) -> tuple[str, int, int]:
    match re.split("[ /-]", words):
        case ["all", "traffic"]:
            return "-1", -1, -1
        case ["all", "tcp" | "udp" as protocol]:
            return protocol, 0, 65535
        case ["all" | "protocol", protocol]:
            return protocol, -1, -1
        case [protocol, "type", icmp_type, *code]:
            return protocol, int(icmp_type), int(code[1]) if code else -1
        case [protocol, *ports]:
            return protocol, int(ports[0]), int(ports[-1])
    raise ValueError(f"not ports: {words}")


def _rule_1(owner: str, egress: bool, protocol: str, low: int, high: int, peer: str) -> Json:
    kind = {"sg-": "group", "pl-": "prefix-list"}.get(peer[:3], "cidr6" if ":" in peer else "cidr")
    ports = {"protocol": protocol, "from_port": low, "to_port": high}
    return {"group_id": owner, "egress": egress, **ports, "peer_kind": kind, "peer": peer}


def _entry_1(old: Json) -> Json:
    step = dict(old["step"])
    step["subjects"] = step.pop("groups")
    if holder := step.get("holder"):
        rollout = "in-place" if holder["settles_in"] else "at-once"
        step["holder"] = holder | {"rollout": "new-enis" if holder["drains_in"] else rollout}
    return old | {"step": step}


def _attempt_1(old: Json) -> Json:
    return old | {"subject_id": old["group_id"]}


# By the format that each starts from.
MIGRATIONS: dict[int, dict[str, Callable[[Json], Json]]] = {
    1: {"job": _job_1, "entry": _entry_1, "attempt": _attempt_1},
}
