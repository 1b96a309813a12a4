"""Reads YAML as the text that was typed, and remembers the line of each key.

YAML's own typing would turn the account 012345670123 into an octal number, and the tag
values `no` and `1.10` into False and 1.1. Here the schema decides what each text means.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from yaml.reader import ReaderError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 20

_STANDARD = "tag:yaml.org,2002:"
_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep"

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    message: str
    path: KeyPath = ()
    line: int = 0  # 0 if it is in no one line.
    variable: str = ""  # Set if it is in the environment instead.


class Unreadable(Exception):
    """Nothing more can be said about the file until this is fixed."""

    def __init__(self, message: str, line: int = 0) -> None:
        self.problem = Problem(message, line=line)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == f"{_STANDARD}null")


def _compose(source: bytes) -> yaml.Node | None:
    if len(source) > MAX_BYTES:
        raise Unreadable(f"is larger than {MAX_BYTES:,} bytes")
    try:
        roots = [root for root in yaml.compose_all(source, yaml.SafeLoader) if not _is_null(root)]
    except yaml.MarkedYAMLError as error:
        # Not str(error), which quotes the line: that may hold the webhook's URL.
        message = ", ".join(filter(None, (error.context, error.problem)))
        if "alias" in message:
            message += '; put a value that starts with * in quotes, like "*"'
        elif r"'\t'" in message:
            message += "; use spaces, not tabs"
        elif (pasted := source.find("\N{NO-BREAK SPACE}".encode())) >= 0:
            message += f"; line {len(source[: pasted + 1].splitlines())} has a no-break space"
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        raise Unreadable(f"is not valid YAML: {message}", line) from None
    except ReaderError as error:
        raise Unreadable(f"is not text at position {error.position}; save it as UTF-8") from None
    except (ValueError, OverflowError) as error:
        raise Unreadable(f"is not valid YAML: {error}") from None
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    if len(roots) > 1:
        raise Unreadable("has a second YAML document; remove the --- above it", _line(roots[1]))
    return roots[0] if roots else None


class Document:
    """`data` holds only dicts, lists, strings and None. Raises Unreadable."""

    def __init__(self, source: bytes) -> None:
        self.problems: list[Problem] = []
        self._lines: dict[KeyPath, int] = {}
        self._values = 0
        root = _compose(source)
        self.data = self._read(root, ()) if root else None

    def line(self, path: KeyPath) -> int:
        """The line of a key, or of the nearest section above it that the file has."""
        return self._lines.get(path) or (self.line(path[:-1]) if path else 0)

    def _count(self, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise Unreadable(f"has more than {MAX_VALUES:,} values once its aliases are expanded")
        if depth > MAX_DEPTH:
            raise Unreadable(_TOO_DEEP)

    def _read(self, node: yaml.Node, path: KeyPath) -> Any:
        self._count(len(path))
        self._lines.setdefault(path, _line(node) if path else 0)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            self._check_tag(node, path)
            return [self._read(item, (*path, at)) for at, item in enumerate(node.value)]
        text = self._text(node, path)
        return None if _is_null(node) else text

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        self._check_tag(node, path)
        found: dict[str, Any] = {}
        for key_node, value in self._pairs(node, len(path)):
            key = self._text(key_node, path).strip()
            here = (*path, key)
            if key in found:
                message = f"is given twice; the first is on line {self._lines[here]}"
                self.problems.append(Problem(message, here, _line(key_node)))
            else:
                self._lines[here] = _line(key_node)
                found[key] = self._read(value, here)
        return found

    def _pairs(self, node: yaml.Node, depth: int) -> Iterator[tuple[yaml.Node, yaml.Node]]:
        """With those that `<<` merges in. To override one is to give it twice."""
        self._count(depth)
        if not isinstance(node, yaml.MappingNode):
            raise Unreadable("can only merge a mapping with <<", _line(node))
        for key, value in node.value:
            self._count(depth)
            if key.tag != f"{_STANDARD}merge":
                yield key, value
                continue
            for merged in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                yield from self._pairs(merged, depth + 1)

    def _text(self, node: yaml.Node, path: KeyPath) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise Unreadable("has a key that is not text; is it a {{ template }}?", _line(node))
        self._check_tag(node, path)
        # YAML joins the lines of a list that lacks its dashes into one value.
        folded = node.style in (None, ">") and node.end_mark.line > node.start_mark.line
        if folded and " " in node.value:
            message = "runs over several lines; start each item with a dash, equally indented"
            self.problems.append(Problem(message, path, _line(node)))
        return str(node.value)

    def _check_tag(self, node: yaml.Node, path: KeyPath) -> None:
        if not node.tag.startswith(_STANDARD):
            message = f"has the YAML tag {node.tag!r}, which means nothing here"
            self.problems.append(Problem(message, path, _line(node)))
