"""What a backend or a kernel may declare about its precision."""

from dataclasses import dataclass, fields, replace
from typing import Any

from opconform.spec.errors import UsageError, unknown

LEVELS = ("strict", "relaxed")


@dataclass(frozen=True)
class Precision:
    """The declarations in force. The field names are the public keywords."""

    precision: str = "strict"
    tf32: bool = False
    flush_subnormals: bool = False
    finite_only: bool = False

    def __post_init__(self) -> None:
        if self.precision not in LEVELS:
            raise unknown("precision", self.precision, LEVELS)
        for flag in ("tf32", "flush_subnormals", "finite_only"):
            if not isinstance(getattr(self, flag), bool):
                raise UsageError(f"{flag} must be True or False, not {getattr(self, flag)!r}.")

    @property
    def relaxed(self) -> bool:
        return self.precision == "relaxed"

    @property
    def keywords(self) -> str:
        """What is declared, as a user would type it; empty for the default."""
        return self.beyond(STRICT)

    def overridden(self, **declarations: Any) -> "Precision":
        """These declarations, with those that are given and not None in their place."""
        return replace(self, **{k: v for k, v in declarations.items() if v is not None})

    def beyond(self, other: "Precision") -> str:
        """The keywords that turn `other` into this, as a user would type them."""
        changed = [f.name for f in fields(self) if getattr(self, f.name) != getattr(other, f.name)]
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in changed).replace("'", '"')


STRICT = Precision()
