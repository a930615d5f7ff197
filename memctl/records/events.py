"""Events: what was done to the memory. This is the one list of ops, with what the rest of memctl needs to know of each.

To add an op, add it to `Op` and `OPS`, and give `Change` a method that records it. mypy then points to the fold.
"""

from typing import Literal, NamedTuple, TypedDict

from memctl.records.facts import FollowedFile
from memctl.records.types import Actor, Amendment, Claim, Evidence

Op = Literal[
    "add", "supersede", "retract", "evict", "restore", "pin", "unpin", "use", "follow", "move",
    "extract", "dreamed", "skimmed", "fail", "retry", "refuse", "reject", "hold", "accept",
    "amend", "undo", "erase", "change",
]  # fmt: skip
# Reported by `used`, read with `show`, said again in a chat, or only matched by a query.
Usage = Literal["used", "shown", "said", "matched"]


class Traits(NamedTuple):
    """How the jobs treat the events of one op."""

    log_verb: str = ""  # What `log` calls it. Without one, it is not listed.
    undoable: bool = False
    holds_text: bool = False  # It quotes text that is no fact's, so `forget` erases the whole event.
    log_only: bool = False  # It leaves the state alone, so it goes in files that writers need not read.


OPS: dict[Op, Traits] = {
    # These name a fact as their target.
    "add": Traits("added", undoable=True),
    "supersede": Traits("corrected", undoable=True),
    "retract": Traits("deleted", undoable=True),
    "evict": Traits("evicted", undoable=True),
    "restore": Traits("restored", undoable=True),
    "pin": Traits("pinned", undoable=True),
    "unpin": Traits("unpinned", undoable=True),
    "use": Traits(),
    "follow": Traits(),
    "move": Traits("moved"),
    # Dream's progress through the entries.
    "extract": Traits(holds_text=True),
    "dreamed": Traits(),
    "skimmed": Traits(),
    "fail": Traits(),
    "retry": Traits(),
    "refuse": Traits("refused", holds_text=True, log_only=True),
    "reject": Traits(holds_text=True),
    "hold": Traits(undoable=True),
    "accept": Traits(),
    # Changes and records as wholes.
    "amend": Traits(),
    "undo": Traits(),
    "erase": Traits(),
    "change": Traits(log_only=True),
}


def traits_of(op: Op) -> Traits:
    """Look up an op's traits. One from a newer release has none."""
    return OPS.get(op, Traits())


class Event(TypedDict, total=False):
    """One line of the ledger. `Change` has a method for each op, which shows the keys that it takes."""

    # On every event. `seq` (see `Change.date_from`), `change` and `n`, its number in the change, order the fold.
    id: str
    at: str
    change: str
    seq: int
    n: int
    op: Op
    target: str
    by: Actor
    # add
    file: str
    section: str
    text: str
    kind: str
    importance: int
    tags: list[str]
    project: str
    repository: str  # What other machines know that project by.
    said: str
    evidence: list[Evidence]
    entry: str
    source: str
    files: list[FollowedFile]
    body: str
    old_body: str
    protected: bool
    provisional: bool
    again: bool
    until: str
    # The other ops.
    successor: str
    ids: list[str]
    how: Usage
    reason: str
    job: str
    summary: str
    held: list["Event"]
    facts: list[Claim]
    amendment: Amendment


class FactDetails(TypedDict, total=False):
    """What an `add` may say of a fact, beside its file and text."""

    section: str | None
    kind: str | None
    importance: int | None
    tags: list[str] | None
    project: str | None
    said: str  # When it was said, if that is not when it is added.
    evidence: list[Evidence]
    entry: str
    source: str  # The file that it was read from.
    files: list[FollowedFile]
    body: str  # A skill's whole file.
    old_body: str  # The file before it was amended, for `undo`.
    protected: bool  # Written by hand, so never evicted.
    provisional: bool  # Kept with no model, until one has read its chat.
    again: bool  # Added knowing that it had been forgotten.
    until: str | None  # The last day on which it holds.
    ids: list[str]  # The lines that were merged into it.
