"""From the output of `show -json` to changes. No error here quotes the input."""

import json
from collections.abc import Iterator
from typing import IO, Annotated, Any, TypeVar

from pydantic import BaseModel, FailFast, ValidationError

from sg_unblocker.model.errors import UsageError
from sg_unblocker.tfplan.change import Change

# Parsing takes several times the file's size in memory.
MAX_BYTES = 256 * 2**20
# Each object or list takes some 64 bytes in memory, even if it takes two in the file. A real plan
# has about one for every 40 bytes, so it reaches the limit on size first.
MAX_OBJECTS = 2**24

SHOW = "`terraform show -json tfplan > plan.json` (or `tofu show -json`)"
PLAN_AND_SHOW = f"run `terraform plan -out=tfplan`, then {SHOW}"

T = TypeVar("T")
# Otherwise pydantic keeps an error for each of a damaged file's millions of entries.
_List = Annotated[list[T], FailFast()]


class _Stored(BaseModel):
    address: str
    deposed_key: str = ""
    depends_on: Annotated[frozenset[str], FailFast()] = frozenset()


class _Module(BaseModel):
    resources: _List[_Stored] = []
    child_modules: _List["_ChildModule"] = []

    def everything(self) -> Iterator[_Stored]:
        yield from self.resources
        for child in self.child_modules:
            yield from child.everything()


class _ChildModule(_Module):
    address: str


class _StateValues(BaseModel):
    root_module: _Module = _Module()


class _State(BaseModel):
    values: _StateValues = _StateValues()


class _Diff(BaseModel):
    actions: _List[str]
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    after_unknown: dict[str, Any] | bool | None = None
    replace_paths: _List[list[Any]] = []


class _Resource(BaseModel):
    address: str
    previous_address: str = ""
    mode: str = "managed"
    type: str
    deposed: str = ""
    action_reason: str = "replace_because_cannot_update"
    change: _Diff


class _Plan(BaseModel):
    format_version: str
    errored: bool = False
    resource_changes: _List[_Resource] = []
    prior_state: _State = _State()


def read_plan(stream: IO[bytes]) -> list[Change]:
    """The plan's AWS resources, unchanged ones included."""
    plan = _validated(_parsed(stream))
    stored = plan.prior_state.values.root_module.everything()
    depends_on = {(each.address, each.deposed_key): each.depends_on for each in stored}
    return [
        _change(resource, depends_on.get((resource.address, resource.deposed)))
        for resource in plan.resource_changes
        if resource.mode != "data" and resource.type.startswith("aws_")
    ]


def _parsed(stream: IO[bytes]) -> Any:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        limit = f"{MAX_BYTES // 2**20} MiB"
        raise UsageError(f"it is over the limit of {limit}; plan in parts, with -target")
    if data.startswith(b"PK\x03\x04"):
        raise UsageError(f"it is a binary plan; run {SHOW} and check that")
    if data.count(b"{") + data.count(b"[") > MAX_OBJECTS:
        limit = f"{MAX_OBJECTS:,} objects and lists"
        raise UsageError(f"it is over the limit of {limit}; plan in parts, with -target")
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise UsageError(_why_not_json(error)) from None
    except (ValueError, RecursionError):
        raise UsageError(f"it cannot be read as JSON; {PLAN_AND_SHOW}") from None


def _why_not_json(error: json.JSONDecodeError) -> str:
    start = error.doc.lstrip()[:4096]
    if not start:
        return f"it is empty; {PLAN_AND_SHOW}"
    if start.startswith('{"@level"'):
        return f"it is the log of `plan -json`, which leaves out the values; {PLAN_AND_SHOW}"
    where = f"line {error.lineno}, column {error.colno}"
    if error.msg == "Extra data":
        return f"other output follows the JSON at {where}; save only the stdout of {SHOW}"
    if start.startswith("{"):
        return f"its JSON is cut short or damaged at {where}; run {SHOW} again"
    return f"it is not JSON; save only the stdout of {SHOW}, with no wrapper around the command"


def _validated(document: Any) -> _Plan:
    keys = document.keys() if isinstance(document, dict) else set()
    if "encrypted_data" in keys:
        raise UsageError("it is encrypted; run `tofu show -json tfplan > plan.json` and check that")
    if not keys & {"resource_changes", "planned_values", "errored"}:
        state = "lineage" in keys or "format_version" in keys
        raise UsageError(f"it is {'a state, ' if state else ''}not a plan; {PLAN_AND_SHOW}")
    try:
        plan = _Plan.model_validate(document)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"][:12]))
        raise UsageError(f"{where} is not as Terraform writes it; {PLAN_AND_SHOW}") from None
    if plan.format_version.partition(".")[0] not in ("0", "1"):
        raise UsageError("its format_version is not 1.x; upgrade sg-unblocker")
    if plan.errored:
        raise UsageError("planning failed, so it is incomplete; fix those errors and plan again")
    return plan


def _change(resource: _Resource, depends_on: frozenset[str] | None) -> Change:
    diff = resource.change
    forced = resource.action_reason == "replace_because_cannot_update"
    return Change(
        address=resource.address,
        type=resource.type,
        actions=tuple(diff.actions),
        before=diff.before or {},
        after=diff.after or {},
        unknown=diff.after_unknown if isinstance(diff.after_unknown, dict) else {},
        deposed=resource.deposed,
        moved_from=resource.previous_address,
        replaced_for=frozenset(str(path[0]) for path in diff.replace_paths if path and forced),
        depends_on=depends_on,
    )
