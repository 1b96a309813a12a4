"""What every section of the policy file has in common."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.fields import FieldInfo


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_default=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, data: Any) -> Any:
        return {} if data is None else data

    @classmethod
    def walk(cls) -> Iterator[tuple[tuple[str, ...], FieldInfo]]:
        """Every section and key below this one, each with its path."""
        for name, field in cls.model_fields.items():
            yield (name,), field
            if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
                yield from (((name, *path), inner) for path, inner in field.annotation.walk())
