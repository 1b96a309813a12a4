"""The kinds of value in a policy file. Each refuses what could only ever match nothing."""

import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo

from sg_unblocker.config.duration import parse_duration
from sg_unblocker.model.network import ACCOUNT, GROUP_ID, REGION, VPC

T = TypeVar("T")

_ACCOUNT_OR_OU = rf"{ACCOUNT}|ou-[0-9a-z]{{4,32}}-[0-9a-z]{{8,32}}"
_ARN = r"arn:aws[a-z-]*"
_TABLE = r"[\w.-]{3,255}"
_URL = r"https?://[^\s/]+(/\S*)?"
_GROUP_NAME = r"[\w .:/()#@\[\]+=&;{}!$*?][\w .:/()#@\[\]+=&;{}!$*?-]{0,254}"
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = get_close_matches(word.lower(), list(choices), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _text(value: str) -> str:
    text = value.strip()
    if not text:
        raise ValueError("is empty")
    if not text.isprintable():
        raise ValueError(f"{text!a} has a line break or an invisible character")
    if text[0] in _CURLY_QUOTES:
        raise ValueError(f"{text!r} is in curly quotes; use straight ones")
    if "${" in text or "{{" in text:
        raise ValueError(f"{text!r} has a template variable that nothing filled in")
    return text


Text = Annotated[str, AfterValidator(_text)]


def _shaped(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if re.fullmatch(pattern, text, re.ASCII):
            return text
        several = "; write several as a list, [a, b]" if re.search("[ ,;]", text) else ""
        raise ValueError(f"{text!r} is not {what}{several}")

    return AfterValidator(check)


def one_of(*choices: str) -> Callable[[Any], Any]:
    def check(word: Any) -> Any:
        if word is None or word in choices:
            return word
        hint = did_you_mean(str(word), choices) or f"; choose from {', '.join(choices)}"
        raise ValueError(f"{word!r} is not known{hint}")

    return check


def alone(word: str) -> AfterValidator:
    def check(items: tuple[str, ...]) -> tuple[str, ...]:
        if word in items and len(items) > 1:
            raise ValueError(f"{word!r} cannot be combined with other values")
        return items

    return AfterValidator(check)


# One value may stand for a list of one. A repeat is dropped, so no target is swept twice.
Several = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    AfterValidator(lambda items: tuple(dict.fromkeys(items))),
]

Duration = Annotated[
    float,
    Field(ge=0, strict=True, allow_inf_nan=False),
    BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value),
]
Count = Annotated[int, Field(ge=1)]

_WHO = "an account id (12 digits) or an OU id"
AccountOrOu = Annotated[Text, _shaped(_ACCOUNT_OR_OU, _WHO)]
Swept = Annotated[Text, _shaped(f"{_ACCOUNT_OR_OU}|organization", f"'organization', {_WHO}")]
Enforced = Annotated[Text, _shaped(f"{_ACCOUNT_OR_OU}|all", f"'all', {_WHO}")]
Region = Annotated[Text, _shaped(f"{REGION}|all", "'all' or a region such as eu-west-1")]
VpcId = Annotated[Text, _shaped(VPC, "a VPC id (vpc- and 8 or 17 hex digits)")]
RoleName = Annotated[
    Text, _shaped(r"([\w+=,.@-]+/)*[\w+=,.@-]{1,64}", "a role's name or path/name")
]
ExternalId = Annotated[Text, _shaped(r"[\w+=,.@:/-]{2,1224}", "an external id that STS accepts")]
QueueUrl = Annotated[Text, _shaped(_URL, "a queue's URL")]
TopicArn = Annotated[Text, _shaped(rf"{_ARN}:sns:{REGION}:{ACCOUNT}:[\w.-]+", "a topic's ARN")]
TableName = Annotated[Text, _shaped(_TABLE, "a table's name")]
TriggerKey = Annotated[Text, _shaped(r"(?!(?i:aws:))[^*?]{1,128}", "a tag key that people can set")]
Principal = Annotated[
    Text,
    _shaped(
        r"(?!.*(:assumed-role/|,arn:))"
        rf"(arn:[a-z*-]+:iam::({ACCOUNT}|[0-9]*\*[0-9]*):[^\s?]+|(arn:[^\s?]*)?\*[^\s?]*)",
        "a pattern of IAM ARNs such as arn:aws:iam::*:role/terraform-*",
    ),
]


def _pattern(text: str) -> str:
    if text.startswith("^"):
        raise ValueError(f"{text!r} looks like a regular expression; use * as the wildcard")
    for mark, name in (",", "comma"), ("|", "bar"):
        if mark in text:
            raise ValueError(f"{text!r} has a {name}; write several as a list, or * for a real one")
    return text


Pattern = Annotated[Text, AfterValidator(_pattern)]


def _group(text: str) -> str:
    """An ARN becomes its id."""
    arn = rf"{_ARN}:ec2:{REGION}:{ACCOUNT}:security-group/"
    if found := re.fullmatch(rf"({arn})?(?P<id>{GROUP_ID.pattern})", text):
        return found["id"]
    # AWS allows no name that starts with "sg-".
    if text.lower().startswith(("sg-", "arn:")) or re.fullmatch(VPC, text):
        raise ValueError(f"{text!r} is not a group's id (sg- and 8 or 17 hex digits) or ARN")
    if not re.fullmatch(_GROUP_NAME, text, re.ASCII):
        raise ValueError(f"{text!r} cannot be a group's name; use * as the wildcard")
    return text


GroupRule = Annotated[Pattern, AfterValidator(_group)]


def _tag_key(key: str) -> str:
    if key.startswith("tag:") or "=" in key:
        raise ValueError(f"{key!r} is a filter, not a tag's key; write it like env: prod")
    return key


def _tag_values(value: Any) -> Any:
    if value in (None, "", [], ()):
        raise ValueError('has no value; write "*" for any value')
    return value


def _tag_rules(rules: Mapping[str, tuple[str, ...]]) -> Mapping[str, tuple[str, ...]]:
    if {key.lower().removesuffix("s") for key in rules} >= {"key", "value"}:
        raise ValueError("takes each tag as key: value, like env: prod")
    return rules


TagRules = Annotated[
    Mapping[
        Annotated[Pattern, AfterValidator(_tag_key)],
        Annotated[Several[Pattern], BeforeValidator(_tag_values)],
    ],
    AfterValidator(_tag_rules),
]


def _address(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+)):([0-9]{1,5})", value.strip())
    if not found or int(found[3]) > 65535:
        raise ValueError(f"{value!r} is not a host and port such as 127.0.0.1:8080, or null")
    return found[1] or found[2], int(found[3])


Address = Annotated[tuple[str, int], BeforeValidator(_address)]


def _file(value: Any, info: ValidationInfo) -> Any:
    """The context is the folder of the policy file."""
    if not isinstance(value, str | Path):
        raise ValueError("must be a path")
    try:
        return Path(info.context or "", Path(_text(str(value))).expanduser())
    except RuntimeError:
        raise ValueError(f"{value!r} names a home folder that does not exist") from None


File = Annotated[Path, BeforeValidator(_file)]


def _secret_url(secret: SecretStr) -> SecretStr:
    url = secret.get_secret_value().strip()
    if not re.fullmatch(_URL, url):
        raise ValueError("is not an https or http URL")
    return SecretStr(url)


SecretUrl = Annotated[SecretStr, AfterValidator(_secret_url)]
