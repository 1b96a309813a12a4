"""Turns a policy file into a Config, or into one error that lists all that is wrong with it."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sg_unblocker.config.document import MAX_BYTES, Document, KeyPath, Problem, Unreadable
from sg_unblocker.config.schema import Config
from sg_unblocker.config.values import did_you_mean
from sg_unblocker.model.errors import UsageError

LISTEN = "SG_UNBLOCKER_LISTEN"
WEBHOOK_URL = "SG_UNBLOCKER_WEBHOOK_URL"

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
    try:
        document = Document(_read(path) if path else b"")
    except Unreadable as error:
        raise _refusal(path, [error.problem]) from None
    data = {} if document.data is None else document.data
    variables = _add_environment(data)
    problems = document.problems
    try:
        config = Config.model_validate(data, context=path.absolute().parent if path else None)
    except ValidationError as invalid:
        for detail in invalid.errors():
            key = tuple(part for part in detail["loc"] if part != "[key]")
            if key in variables:
                problems.append(Problem(_explain(detail), variable=variables[key]))
            else:
                problems.append(Problem(_explain(detail), key, document.line(key)))
    if problems:
        raise _refusal(path, problems)
    return config


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None


def _add_environment(data: Any) -> dict[KeyPath, str]:
    """Fills in the keys that the file leaves to the environment, and says which."""
    used: dict[KeyPath, str] = {}
    for variable, name, key in (LISTEN, "daemon", "listen"), (WEBHOOK_URL, "notify", "webhook_url"):
        if not (value := os.environ.get(variable)) or not isinstance(data, dict):
            continue
        section = {} if data.get(name) is None else data[name]
        if not isinstance(section, dict):
            continue
        # A null `listen` turns the server off; a null `webhook_url` is only the default.
        if key not in section or (variable == WEBHOOK_URL and section[key] is None):
            data[name] = {**section, key: value}
            used[name, key] = variable
    return used


def _explain(detail: ErrorDetails) -> str:
    if detail["type"] == "extra_forbidden":
        return _unknown_key(detail["loc"])
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    if detail["input"] is None:
        return "has no value; give it one, or remove it"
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
