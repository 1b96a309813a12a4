"""A saved plan as a file: JSON that is read in a pull request, and may be edited there.

Each group is one entry that stands alone, so that a reviewer can remove it. Everything but the
summary is acted on exactly as it is written, and anything that is not understood is an error.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, FailFast, ValidationError

from sg_unblocker.model.approval import Approval, Inventory
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.holder import Reference
from sg_unblocker.model.network import (
    ACCOUNT,
    ALL_PROTOCOLS,
    ANY_PORT,
    GROUP_ID,
    REGION,
    PeerKind,
    Rule,
    Target,
)
from sg_unblocker.model.request import Mode, Request
from sg_unblocker.model.saved_plan import SavedGroup

KIND, VERSION = "sg-unblocker saved plan", 1
MAX_BYTES = 16 * 2**20
LIMIT = f"a saved plan may have {MAX_BYTES // 2**20} MiB; save it in parts, by account or by VPC"
SAVE_AGAIN = "make one with `plan --save` or `audit --save`"

# For ICMP the two numbers are the type and the code. A stale rule may have no peer left.
RULE = re.compile(
    r"(?P<protocol>\w+)(/(?P<low>-?[0-9]{1,5})([-/](?P<high>-?[0-9]{1,5}))?)? "
    r"(?P<direction>from|to) (?P<peer>\S+) in (?P<group>\S+)"
)
NO_PEER = "nothing"

T = TypeVar("T")
# Otherwise pydantic keeps an error for each of a damaged file's millions of entries.
_List = Annotated[list[T], FailFast()]


def _like(pattern: str | re.Pattern[str], what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:80]!r} is not {what}")
        return text

    return AfterValidator(check)


_GroupId = Annotated[str, _like(GROUP_ID, "the id of a group")]
_Rules = _List[Annotated[str, _like(RULE, "a rule, such as 'tcp/22 from 10.0.0.0/8 in sg-...'")]]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Resource(_Strict):
    kind: str
    id: str
    version: str = ""
    name: str = ""


class _Approved(_Strict):
    edit_live: _List[_Resource] = []
    lose_traffic: _Rules = []
    gain_traffic: _Rules = []
    delete: _List[_Resource] = []
    delete_if_left_behind: _List[str] = []
    remove_rules: _Rules = []
    idle_users: _List[_Resource] = []


class _Entry(_Strict):
    id: _GroupId
    name: str
    account: Annotated[str, _like(ACCOUNT, "an account id of 12 digits")]
    region: Annotated[str, _like(REGION, "a region")]
    summary: _List[str] = []
    keep_traffic: bool = False
    replace_with: _GroupId | None = None
    ignore_latent: bool = False
    allow_unchecked: bool = False
    take_over: bool = False
    approved: _Approved


class _File(_Strict):
    kind: str
    version: int
    groups: _List[_Entry]


def plan_file_text(groups: Iterable[SavedGroup]) -> str:
    """The same plan gives the same text, so that a new one shows only what has changed."""
    entries = [_entry(it) for it in sorted(groups, key=lambda it: (it.target, it.name, it.id))]
    document = _File(kind=KIND, version=VERSION, groups=entries).model_dump(exclude_defaults=True)
    text = json.dumps(document, indent=2, ensure_ascii=False)
    # A character that turns text backwards could make a reviewer misread an entry.
    text = re.sub(r"[^\n -~]", lambda it: _visible(it[0]), text) + "\n"
    if len(text.encode()) > MAX_BYTES:
        raise UsageError(f"the plan is too large: {LIMIT}")
    return text


def read_plan_file(path: Path) -> list[SavedGroup]:
    try:
        with path.open("rb") as stream:
            groups = [_saved(entry) for entry in _validated(stream.read(MAX_BYTES + 1)).groups]
        for (_, group_id), times in Counter((it.target, it.id) for it in groups).items():
            if times > 1:
                raise UsageError(f"it has {times} entries for {group_id}; keep one")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"cannot apply {path}: {error}") from None
    return groups


def _validated(data: bytes) -> _File:
    document = _parsed(data)
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise UsageError(f"it is not a saved plan; {SAVE_AGAIN}")
    if (version := document.get("version")) != VERSION:
        newer = isinstance(version, int) and version > VERSION
        raise UsageError(
            f"it has version {version!r:.20}, and this release reads version {VERSION}; "
            + ("upgrade sg-unblocker" if newer else SAVE_AGAIN)
        )
    try:
        return _File.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{it}]" if isinstance(it, int) else f".{it}" for it in first["loc"])
        words = {"extra_forbidden": "there is no such field", "missing": "it is missing"}
        cause = words.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise UsageError(f"{place[1:200]}: {cause}") from None


def _parsed(data: bytes) -> Any:
    if len(data) > MAX_BYTES:
        raise UsageError(f"it is too large: {LIMIT}")
    if not data.strip():
        raise UsageError(f"it is empty; {SAVE_AGAIN}")
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        hint = "JSON has no comments, and a comma between entries but none after the last"
        raise UsageError(f"its JSON is cut short or damaged at {where}; {hint}") from None
    except (ValueError, RecursionError):
        raise UsageError("it cannot be read as JSON; save it as UTF-8") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Cutting lines out of two entries can join them into one, and only its last id would count."""
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise UsageError(f"one object has {key[:80]!r} twice")
    return found


def _visible(char: str) -> str:
    return char if char.isprintable() else json.dumps(char)[1:-1]


def _entry(saved: SavedGroup) -> _Entry:
    request, approval = saved.request, saved.approval
    assert approval.inventory

    def resources(references: Iterable[Reference]) -> list[_Resource]:
        ordered = sorted(set(references), key=str)
        return [_Resource(kind=r.kind, id=r.id, version=r.version, name=r.name) for r in ordered]

    return _Entry(
        id=saved.id,
        name=saved.name,
        account=saved.target.account,
        region=saved.target.region,
        summary=list(saved.summary),
        keep_traffic=request.mode is Mode.KEEP,
        replace_with=request.replace_with or None,
        ignore_latent=request.ignore_latent,
        allow_unchecked=request.allow_unchecked,
        take_over=request.take_over,
        approved=_Approved(
            edit_live=resources(approval.edited),
            lose_traffic=sorted(map(_rule_text, approval.lost)),
            gain_traffic=sorted(map(_rule_text, approval.gained)),
            delete=resources(approval.deleted),
            delete_if_left_behind=sorted(set(approval.may_delete)),
            remove_rules=sorted(map(_rule_text, approval.inventory.rules)),
            idle_users=resources(approval.inventory.users),
        ),
    )


def _saved(entry: _Entry) -> SavedGroup:
    if entry.keep_traffic and entry.replace_with:
        raise UsageError(f"{entry.id} has both keep_traffic and replace_with; keep one")

    def references(resources: Iterable[_Resource]) -> tuple[Reference, ...]:
        return tuple(Reference(it.kind, it.id, it.version, it.name) for it in resources)

    approved = entry.approved
    request = Request(
        entry.id,
        mode=Mode.KEEP if entry.keep_traffic else Mode.REPLACE if entry.replace_with else Mode.CUT,
        replace_with=entry.replace_with or "",
        ignore_latent=entry.ignore_latent,
        allow_unchecked=entry.allow_unchecked,
        take_over=entry.take_over,
    )
    approval = Approval(
        edited=references(approved.edit_live),
        lost=tuple(map(_rule, approved.lose_traffic)),
        gained=tuple(map(_rule, approved.gain_traffic)),
        deleted=references(approved.delete),
        may_delete=tuple(approved.delete_if_left_behind),
        inventory=Inventory(
            entry.name, tuple(map(_rule, approved.remove_rules)), references(approved.idle_users)
        ),
    )
    return SavedGroup(Target(entry.account, entry.region), request, approval, tuple(entry.summary))


def _rule_text(rule: Rule) -> str:
    """Not the wording of plans, which may change, and which calls two ranges of ports "all"."""
    ports = "all" if rule.protocol == ALL_PROTOCOLS else rule.protocol
    if (rule.from_port, rule.to_port) != (ANY_PORT, ANY_PORT):
        ports += f"/{rule.from_port}"
    if rule.from_port != rule.to_port:
        ports += f"{'/' if rule.protocol.startswith('icmp') else '-'}{rule.to_port}"
    return f"{ports} {'to' if rule.egress else 'from'} {rule.peer or NO_PEER} in {rule.group_id}"


def _rule(text: str) -> Rule:
    found = RULE.fullmatch(text)
    assert found
    low, peer = int(found["low"] or ANY_PORT), found["peer"]
    kind = PeerKind.PREFIX_LIST if peer.startswith("pl-") else PeerKind.GROUP
    if "/" in peer:
        kind = PeerKind.CIDR6 if ":" in peer else PeerKind.CIDR
    return Rule(
        group_id=found["group"],
        egress=found["direction"] == "to",
        protocol=ALL_PROTOCOLS if found["protocol"] == "all" else found["protocol"],
        from_port=low,
        to_port=int(found["high"] or low),
        peer_kind=kind,
        peer="" if peer == NO_PEER else peer,
    )
