"""Turns a policy file into a Config, or into one error that lists all that is wrong with it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sg_unblocker.config.document import MAX_BYTES, Document, KeyPath, Problem, Unreadable
from sg_unblocker.config.schema import Config
from sg_unblocker.config.values import did_you_mean
from sg_unblocker.model.errors import UsageError

CONFIG = "SG_UNBLOCKER_CONFIG"
LISTEN = "SG_UNBLOCKER_LISTEN"
WEBHOOK_URL = "SG_UNBLOCKER_WEBHOOK_URL"

# The key that each variable sets.
VARIABLES = {
    LISTEN: ("daemon", "listen"),
    WEBHOOK_URL: ("notify", "webhook_url"),
    "SG_UNBLOCKER_DYNAMODB_TABLE": ("state", "dynamodb_table"),
    "SG_UNBLOCKER_QUEUE_URL": ("triggers", "stalled", "queue_url"),
    "SG_UNBLOCKER_SNS_TOPIC": ("notify", "sns_topic"),
}
# The other variables must agree with the file. If either side won, the daemon and the person who
# runs `restore` could use two journals, or notices could go to a topic that nobody reads.
_FILE_WINS = (LISTEN, WEBHOOK_URL)

# A template that left one of these sections blank would let more groups be deleted.
_NEVER_BLANK = (("policy",), ("policy", "include"), ("policy", "protect"))

_NO_VALUE = "has no value; give it one, or remove it"
_EMPTY_VARIABLE = "is set but empty; give it a value, or unset it"

MAX_LISTED = 100

# By the first word of pydantic's name for the error.
_EXPECTED = {
    "bool": "must be true or false",
    "dict": "must be key: value pairs, like env: prod",
    "float": "must be a duration such as 15m",
    "int": "must be a whole number",
    "model": "must be key: value pairs, with a space after each colon",
    "string": "must be a single value",
    "tuple": "must be a value or a list of values",
}


def load_config(path: Path | None) -> Config:
    """Without a path: the defaults, and what the environment sets."""
    _refuse_empty_name(path)
    try:
        document = _read(path) if path else Document(b"{}")
    except Unreadable as error:
        raise _refusal(path, [error.problem]) from None
    problems = [*document.problems, *_blank_sections(document)]
    variables, bad_variables = _add_environment(document)
    problems += bad_variables
    try:
        folder = path.absolute().parent if path else None
        config = Config.model_validate(document.data, context=folder)
    except ValidationError as invalid:
        problems += (_locate(detail, document, variables) for detail in invalid.errors())
    if problems:
        raise _refusal(path, problems)
    return config


def _refuse_empty_name(path: Path | None) -> None:
    """An unset shell variable leaves an empty name, and the defaults would drop policy.protect."""
    # The option parser reads an empty variable as an absent one, and an empty option as ".".
    if path is None and os.environ.get(CONFIG) == "":
        raise UsageError(f"{CONFIG}: {_EMPTY_VARIABLE}")
    if path is not None and str(path).strip() in ("", "."):
        raise UsageError(f"--config or {CONFIG} has an empty file name; name the policy file")


def _read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            document = Document(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    # That includes `null` and `{}`, which jq, yq and Helm print for what they could not find.
    if not document.data:
        raise Unreadable(
            "is empty: it sets no key, as after a failed export; "
            f"to use the defaults, leave out --config and {CONFIG}"
        )
    return document


def _blank_sections(document: Document) -> Iterator[Problem]:
    for key in _NEVER_BLANK:
        section = document.data
        for name in key:
            section = section.get(name, {}) if isinstance(section, dict) else {}
        if section is None:
            yield Problem(_NO_VALUE, key, document.line(key))


def _add_environment(document: Document) -> tuple[dict[KeyPath, str], list[Problem]]:
    """Fills in the keys that the file leaves to the environment.

    Returns the variable that filled each key, and what is wrong with the others.
    """
    used: dict[KeyPath, str] = {}
    problems = []
    for variable, key in VARIABLES.items():
        if variable not in os.environ or (section := _section_of(key, document.data)) is None:
            continue
        value, written = os.environ[variable].strip(), section.get(key[-1])
        # A null `listen` turns the server off. Any other null is only the default.
        in_file = written is not None or (variable == LISTEN and key[-1] in section)
        if in_file and variable in _FILE_WINS:
            continue
        if not value:
            problems.append(Problem(_EMPTY_VARIABLE, variable=variable))
        elif not in_file:
            section[key[-1]] = value
            used[key] = variable
        elif str(written).strip() != value:
            message = f"differs from {variable}; remove one of the two, or make them the same"
            problems.append(Problem(message, key, document.line(key)))
    return used, problems


def _section_of(key: KeyPath, data: Any) -> dict[str | int, Any] | None:
    """Adds the sections above the key that the file lacks. None if one of them is malformed."""
    for name in key[:-1]:
        if not isinstance(data, dict):
            return None
        if data.get(name) is None:
            data[name] = {}
        data = data[name]
    return data if isinstance(data, dict) else None


def _locate(detail: ErrorDetails, document: Document, variables: dict[KeyPath, str]) -> Problem:
    key = tuple(part for part in detail["loc"] if part != "[key]")
    message = _explain(detail)
    if key in variables:
        return Problem(message, variable=variables[key])
    # The file alone does not explain "names two stores" when a variable names the second.
    for filled, variable in variables.items():
        if filled[:-1] == key:
            message += f" ({variable} sets {filled[-1]})"
    return Problem(message, key, document.line(key))


def _explain(detail: ErrorDetails) -> str:
    if detail["type"] == "extra_forbidden":
        return _unknown_key(detail["loc"])
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    if detail["input"] is None:
        return _NO_VALUE
    plain = detail["msg"].replace("Input should", "must")
    return _EXPECTED.get(detail["type"].split("_")[0], plain)


def _unknown_key(path: KeyPath) -> str:
    known = [each for each, _ in Config.walk()]
    word = str(path[-1])
    siblings = [each[-1] for each in known if each[:-1] == path[:-1]]
    dotted = [".".join(each) for each in known]
    if word in dotted and "." in word:
        return "unknown key; write each part on its own line, indented under the one before"
    # A key that is spelled right has slipped to the wrong indentation.
    if elsewhere := [name for name in dotted if name.rpartition(".")[2] == word]:
        return f"unknown key; did you mean {' or '.join(elsewhere)}?"
    hint = did_you_mean(word, siblings) or f"; the keys here are {', '.join(siblings)}"
    return f"unknown key{hint}"


def _refusal(path: Path | None, problems: list[Problem]) -> UsageError:
    lines = [_describe(path, each) for each in sorted(problems, key=lambda each: each.line)]
    if len(lines) == 1:
        return UsageError(lines[0])
    heading = f"the policy has {len(lines)} errors"
    if len(lines) > MAX_LISTED:
        heading += f", of which these are the first {MAX_LISTED}"
    return UsageError("\n  ".join([f"{heading}:", *lines[:MAX_LISTED]]))


def _describe(path: Path | None, problem: Problem) -> str:
    place = f"{path}:{problem.line}" if problem.line else problem.variable or str(path)
    names = [part for part in problem.path if isinstance(part, str)]
    key = ".".join(name if name.isprintable() else ascii(name) for name in names)
    # A slip of the keyboard can put the webhook's URL under any key, or in one.
    key, message = (re.sub(r"://[^\s']+", "://...", text) for text in (key, problem.message))
    return ": ".join(filter(None, (place, key, message)))
