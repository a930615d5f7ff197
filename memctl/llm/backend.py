"""What a back end is given and what it gives back."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from memctl.llm.catalogue import Listing


@dataclass(frozen=True)
class Request:
    system: str
    user: str
    schema: dict[str, Any] | None
    tokens: int
    reply_limit: int


@dataclass(frozen=True)
class Reply:
    """Returned even when it is useless, since it has been paid for. Counts are None where the back end has none."""

    text: str
    ending: Literal["whole", "cut", "refused", "broken"] = "whole"
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost: float | None = None


class Backend(Protocol):
    name: str

    @property
    def listing(self) -> Listing: ...

    def complete(self, request: Request) -> Reply:
        """Make one attempt, or raise a ModelError."""
