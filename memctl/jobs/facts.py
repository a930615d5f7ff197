"""What the user, or an agent, says about single facts: remember, pin, unpin and used."""

import logging
from collections.abc import Sequence
from typing import Any, TypedDict

from memctl.errors import MemctlError, UsageError
from memctl.jobs.lookup import one_fact, one_id
from memctl.jobs.store import Store
from memctl.jobs.views import FactView, view
from memctl.records.facts import MEMORY, Fact
from memctl.records.ids import fact_id, short
from memctl.records.shapes import Actor
from memctl.records.strength import is_due_back
from memctl.text import clean, one_line, plural
from memctl.workspace.change import Change
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

LONGEST_TEXT = 10_000


class Remembered(FactView):
    change: str | None
    new: bool


class Marked(TypedDict):
    change: str | None
    ids: list[str]


def remember(
    store: Store,
    text: str,
    *,
    tags: Sequence[str] = (),
    importance: int | None = None,
    pin: bool = False,
    project: str | None = None,
    by: Actor = "user",
) -> Remembered:
    line = _as_fact(text)
    if importance is not None and not 1 <= importance <= 10:
        raise UsageError(f"An importance of {importance} is out of range.", fix="Give 1 to 10.")
    id, project = fact_id(MEMORY, line), _safe(project or "") or None
    details: dict[str, Any] = {
        "importance": importance,
        "tags": [safe for tag in tags if (safe := _safe(tag))],
        "project": project,
    }

    def plan(snapshot: Snapshot, change: Change) -> None:
        state, change.by, change.summary = snapshot.state, by, short(id)
        known = state.facts.get(id)
        if by != "user" and (id in state.erased or (known and known.status == "retracted")):
            raise MemctlError("The user has deleted that fact.", fix="Only the user can bring it back.")
        is_live = known is not None and known.status == "live"
        if is_live:
            change.emit("use", id, how="said", said=change.stamp, project=project)
        if not is_live or importance or tags:
            change.emit("add", id, file=MEMORY, section=project, text=line, again=id in state.erased, **details)
        if pin:
            change.emit("pin", id)

    change = store.write("remember", plan)
    return {**view(change.state.facts[id]), "change": change.committed_id, "new": bool(change.added())}


def set_pinned(store: Store, wanted: Sequence[str], *, pinned: bool) -> Marked:
    op, ids = "pin" if pinned else "unpin", []

    def plan(snapshot: Snapshot, change: Change) -> None:
        for fact in [_pinnable(one_fact(snapshot.state, one)) for one in wanted]:
            ids.append(fact.id)
            if pinned and fact.status == "evicted":
                change.emit("restore", fact.id)
            if fact.pinned != pinned:
                change.emit(op, fact.id)
        change.summary = plural(len(ids), "fact")

    return {"change": store.write(op, plan).committed_id, "ids": ids}


def used(store: Store, wanted: Sequence[str], *, by: Actor = "user") -> Marked:
    """Facts gain strength, and all the items become each other's companions."""
    ids: list[str] = []

    def plan(snapshot: Snapshot, change: Change) -> None:
        facts = snapshot.state.facts
        ids.extend(dict.fromkeys(one_id(one, [*store.index.resolve(one.lower()), *facts]) for one in wanted))
        for id in ids:
            change.emit("use", id, by, how="used")
        bring_back(change)
        change.summary = plural(len(ids), "item")

    return {"change": store.write("used", plan).committed_id, "ids": ids}


def bring_back(change: Change) -> None:
    for fact in change.state.lines("evicted"):
        if is_due_back(fact):
            change.emit("restore", fact.id, "agent", reason="it is being used")


def _pinnable(fact: Fact) -> Fact:
    if fact.is_skill or fact.status not in ("live", "evicted"):
        what = "a skill" if fact.is_skill else fact.status
        raise MemctlError(f"{short(fact.id)} is {what}, so it is in no list.", fix="Use `memctl remember --pin TEXT`.")
    return fact


def _safe(text: str) -> str:
    from memctl.redaction import redact

    return one_line(redact(clean(text)))


def _as_fact(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise UsageError(
            f"A fact holds at most {LONGEST_TEXT:,} characters.", fix="Import longer notes with `memctl consolidate`."
        )
    line = _safe(text)
    if line != one_line(clean(text)):
        log.warning("A secret or a private span was taken out of the text.")
    line = line.removeprefix("- ")
    if not line.strip("-.。'\"`‘’‚“”„«» "):
        raise UsageError("There is nothing to remember.", fix='Give some text: memctl remember "Staging is on 6543"')
    return line
