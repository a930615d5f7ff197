"""The shapes of a model's structured replies. One malformed item does not spoil the others."""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

MOST_ITEMS = 500

Proposal = TypeVar("Proposal")
Quote = str | list[str]


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


def _well_formed(items: list[Proposal]) -> list[Proposal]:
    """A list with no sound item is nonsense, which must not pass for "nothing to keep"."""
    sound = [item for item in items if item]
    if items and not sound:
        raise ValueError("no item has the fields that were asked for")
    if len(sound) > MOST_ITEMS:
        raise ValueError(f"more than {MOST_ITEMS} items")
    return sound


def _without_letter(value: Any) -> Any:
    """The prompt labels facts F1 and lines L1, and a model may copy the letter."""
    return re.sub(r"^[FL](?=\d+$)", "", value.strip().upper()) if isinstance(value, str) else value


_LENIENT = WrapValidator(_or_none)
_Number = Annotated[int | None, BeforeValidator(_without_letter), _LENIENT]
_Text = Annotated[str | None, _LENIENT]


class ProposedFact(BaseModel):
    """A fact that a model read in a chat."""

    text: str
    quote: Quote
    kind: _Text = None
    importance: Annotated[float | None, Field(allow_inf_nan=False), _LENIENT] = None
    until: _Text = None
    chat: _Number = None


class ProposedOutcome(BaseModel):
    """What came of a chat, and what it left open."""

    chat: _Number = None
    outcome: str
    open: _Text = None


class ProposedEdit(BaseModel):
    """The review's answer about one fact or line, by its number."""

    fact: _Number = None
    reason: _Text = None
    op: Literal["add", "replace", "known", "reject", "remove"]
    line: _Number = None
    # Any other path is refused with its reason, like every bad edit, and not as a malformed reply.
    file: str = Field("MEMORY.md", json_schema_extra={"enum": ["MEMORY.md", "USER.md", "SOUL.md"]})
    section: _Text = None
    text: str | None = None
    from_user: Annotated[bool | None, _LENIENT] = None


class ProposedSkill(BaseModel):
    """A new skill, or the new steps of the skill with that name."""

    name: str
    description: str
    body: str
    fact: _Number = None


class ProposedMerge(BaseModel):
    """One line to take the place of those that it quotes."""

    text: str
    quote: list[str]


class Extraction(BaseModel):
    """The reply to extract.md."""

    facts: Annotated[list[Annotated[ProposedFact, _LENIENT]], AfterValidator(_well_formed)]
    chats: Annotated[list[Annotated[ProposedOutcome, _LENIENT]] | None, _LENIENT] = None


class Edits(BaseModel):
    """The reply to review.md."""

    edits: Annotated[list[Annotated[ProposedEdit, _LENIENT]], AfterValidator(_well_formed)]
    skills: list[Annotated[ProposedSkill, _LENIENT]] | None = None


class Merges(BaseModel):
    """The reply to merge.md."""

    edits: Annotated[list[Annotated[ProposedMerge, _LENIENT]], AfterValidator(_well_formed)]
