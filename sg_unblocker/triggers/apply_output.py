"""Follows the deletes of a running apply, in the output of Terraform, OpenTofu or Terragrunt.

    aws_security_group.app: Creation complete after 0s [id=sg-70b6...]
    aws_security_group.app (deposed object 1d0cebff): Destroying... [id=sg-931b...]
    aws_security_group.app: Destruction complete after 4s

Such a line is consent to delete something, so it counts only whole and from the first column. A
plan's values are indented, and a provisioner's output has its address in front. The output may
hold secrets, so only ids and addresses are kept.
"""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import AliasPath, BaseModel, Field, ValidationError

T = TypeVar("T")

# The resources that we can help with, and how their ids start.
TYPES = {
    "aws_security_group": "sg",
    "aws_subnet": "subnet",
    "aws_vpc": "vpc",
    "aws_internet_gateway": "igw",
    "aws_internet_gateway_attachment": "igw",
}

LONGEST_LINE = 16_384
LONGEST_ADDRESS = 1000
MOST_REMEMBERED = 10_000
# A running delete says so every 10 s. In text, one that has failed says nothing until the end.
SILENT_FOR = 30.0

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# "09:32:46.963 STDOUT [unit] tofu: ", with no unit if there is only one. Formerly just "[unit] ".
_TERRAGRUNT = re.compile(r"[\d:.]+ (?:STDOUT|INFO) +(\[[^\]]+\] )?\S+: |(\[[^\]]+\] )")
_NAME = r'[\w-]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?'
_PROGRESS = re.compile(
    rf"(?P<address>(?:module\.{_NAME}\.)*(?P<type>[\w-]+)\.{_NAME})"
    r"(?P<deposed> \(deposed object \w+\))?: "
    r"(?P<event>Destroying|Still destroying|Destruction complete|Creation complete"
    r"|Provisioning with)"
    r"(?:\.\.\.| after \w+| '[\w-]+'\.\.\.)(?: \[(?:id=(?P<id>[^\],]*))?[^\]]*\])?"
)
_ID = re.compile(r"((\w+)-(?:[0-9a-f]{17}|[0-9a-f]{8}))(?::vpc-\w+)?")
_SUMMARY = re.compile(r"Plan: |No changes\. |(Apply|Destroy) complete!")
_ONLY_DESTROYS = re.compile(r"Plan: 0 to add, 0 to change, ")


@dataclass(frozen=True)
class Delete:
    id: str
    address: str  # With its Terragrunt unit in front, if it has one.
    started: float
    heard: float
    ended: bool = False
    provisioning: bool = False  # A destroy-time provisioner runs first, and may call it off.
    replacement: str = ""  # The group that this apply has created at the same address.
    rules_settled: bool = False  # The apply has no rule left to edit that names the group.


class _Message(BaseModel):
    """A line of `-json`."""

    type: str
    text: str = Field("", alias="@message")
    address: str = Field("", validation_alias=AliasPath("hook", "resource", "addr"))
    kind: str = Field("", validation_alias=AliasPath("hook", "resource", "resource_type"))
    action: str = Field("", validation_alias=AliasPath("hook", "action"))
    id: str = Field("", validation_alias=AliasPath("hook", "id_value"))
    planned: str = Field("", validation_alias=AliasPath("change", "resource", "addr"))
    planned_kind: str = Field("", validation_alias=AliasPath("change", "resource", "resource_type"))
    planned_action: str = Field("", validation_alias=AliasPath("change", "action"))


class Apply:
    """Safe to share between threads."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.recognized = False  # Whether any line was Terraform's.
        self._now = now
        self._lock = threading.Lock()
        self._deletes: dict[str, Delete] = {}
        # By address. Several units may share one, and then none of these says anything.
        self._created: dict[str, str] = {}
        self._replaced: dict[str, bool] = {}
        self._only_destroys: dict[str, bool] = {}  # By unit.

    def running(self) -> list[Delete]:
        with self._lock:
            since = self._now() - SILENT_FOR
            return [it for it in self._deletes.values() if not it.ended and it.heard > since]

    def reader(self) -> Callable[[bytes], None]:
        """Takes one stream, in pieces of any size."""
        rest = b""

        def feed(piece: bytes) -> None:
            nonlocal rest
            *lines, rest = (rest + piece).split(b"\n")
            rest = rest[: LONGEST_LINE + 1]
            for line in lines:
                if len(line) <= LONGEST_LINE:
                    self._read(line.decode(errors="replace"))

        return feed

    def _read(self, line: str) -> None:
        line = _COLOUR.sub("", line).rstrip("\r")
        unit = ""
        if prefix := _TERRAGRUNT.match(line):
            unit, line = prefix[1] or prefix[2] or "", line[prefix.end() :]
        if len(unit) > LONGEST_ADDRESS:
            return
        with self._lock:
            if line.startswith("{"):
                self._json(unit, line)
            elif found := _PROGRESS.fullmatch(line):
                self._text(unit, found)
            else:
                self._summary(unit, line)

    def _summary(self, unit: str, line: str) -> None:
        if _SUMMARY.match(line):
            self.recognized = True
            if line.startswith("Plan: "):
                so_far = self._only_destroys.get(unit, True)
                _put(self._only_destroys, unit, so_far and bool(_ONLY_DESTROYS.match(line)))
            elif self._only_destroys.get(unit):
                # A saved plan that is applied next prints no summary of its own.
                del self._only_destroys[unit]

    def _text(self, unit: str, line: re.Match[str]) -> None:
        self.recognized = True
        kind, address, id = line["type"], unit + line["address"], _id(line["type"], line["id"])
        if kind not in TYPES or len(address) > LONGEST_ADDRESS:
            return
        match line["event"]:
            case "Creation complete":
                self._note_created(address, id)
            case "Destroying":
                self._start(unit, address, id, replaced=bool(line["deposed"]))
            case "Still destroying" if id in self._deletes:
                self._deletes[id] = replace(self._deletes[id], heard=self._now(), ended=False)
            case "Destruction complete":
                self._update(address, lambda it: replace(it, ended=True))
            case "Provisioning with":
                self._update(address, lambda it: replace(it, provisioning=True))

    def _json(self, unit: str, line: str) -> None:
        try:
            message = _Message.model_validate_json(line)
        except ValidationError:
            return
        self.recognized |= message.type in ("version", "apply_start")
        kind, now = message.kind or message.planned_kind, self._now()
        address = unit + (message.address or message.planned)
        if message.type == "change_summary":
            self._summary(unit, message.text)
        if kind not in TYPES or len(address) > LONGEST_ADDRESS:
            return
        id = _id(kind, message.id)
        match message.type, message.action:
            case "planned_change", _:
                once = address not in self._replaced
                _put(self._replaced, address, once and message.planned_action == "replace")
            case "apply_complete", "create":
                self._note_created(address, id)
            case "apply_start", "delete":
                self._start(unit, address, id, replaced=self._replaced.get(address, False))
            case "apply_progress", "delete":
                self._update(address, lambda it: replace(it, heard=now, ended=False))
            case "apply_complete" | "apply_errored", "delete":
                self._update(address, lambda it: replace(it, ended=True))
            case "provision_start", _:
                self._update(address, lambda it: replace(it, provisioning=True))
            case "provision_complete", _:
                self._update(address, lambda it: replace(it, provisioning=False, started=now))

    def _note_created(self, address: str, id: str) -> None:
        _put(self._created, address, "" if address in self._created else id)

    def _start(self, unit: str, address: str, id: str, *, replaced: bool) -> None:
        if not id:
            return
        new = self._created.get(address, "") if replaced else ""
        new = "" if new == id else new
        # Terraform deletes the old group last, once all that named it has been repointed.
        settled = bool(new) or self._only_destroys.get(unit, False)
        now = self._now()
        _put(self._deletes, id, Delete(id, address, now, now, False, False, new, settled))

    def _update(self, address: str, change: Callable[[Delete], Delete]) -> None:
        """These lines have no id. If a delete is ended wrongly, its next line starts it again."""
        for delete in [it for it in self._deletes.values() if it.address == address]:
            self._deletes[delete.id] = change(delete)


def _id(kind: str, text: str | None) -> str:
    found = _ID.fullmatch(text or "")
    return found[1] if found and found[2] == TYPES.get(kind) else ""


def _put(known: dict[str, T], key: str, value: T) -> None:
    known[key] = value
    if len(known) > MOST_REMEMBERED:
        del known[next(iter(known))]
