"""Reverting one change by appending its inverse. Whatever has happened to a fact since then stands."""

import logging
from collections.abc import Container

from memctl.base.errors import MemctlError
from memctl.commands.changes import RecordedChange, find_change, recorded_changes
from memctl.records.events import Event, traits_of
from memctl.records.facts import Fact
from memctl.records.fold import fold, in_order
from memctl.records.ids import looks_like_id, short
from memctl.records.lookup import one_id
from memctl.store import Store
from memctl.workspace.change import HAND_EDITS, Change
from memctl.workspace.fact_views import FactsChanged, facts_changed
from memctl.workspace.ledger import read_events
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

_NOT_BY_DEFAULT = (HAND_EDITS, "undo", "init")


class UndoReport(FactsChanged):
    undid: str
    job: str


def undo(store: Store, wanted: str | None = None) -> UndoReport:
    """Revert a change or, if none is named, the latest that touched a fact, hand edits and undos aside."""

    def plan(snapshot: Snapshot, change: Change) -> tuple[str, str]:
        holds = [id for id in change.state.hold_names() if wanted and id.startswith(wanted.lower())]
        if wanted and holds and looks_like_id(wanted.lower()):
            change.mark_undone(hold := one_id(wanted, holds, see="memctl dream --review"))
            change.summary = short(hold)
            return hold, "dream"
        events, _ = read_events(store.workspace, with_log=True)
        changes = recorded_changes(events)
        past = find_change(store, changes, wanted) if wanted else _latest(changes, change.state.undone)
        _check(past, changes, change.state.undone)
        if not wanted and (edit := _edit_since(changes, past, change.state.undone)):
            log.warning("Your later hand edit stays. To take that back: memctl undo %s", short(edit.id))
        if past.job == HAND_EDITS:
            log.warning("Undo restores only list items. `git log -p` in the workspace has any other text.")
        _invert(past, in_order(events), change)
        change.mark_undone(past.id)
        change.summary = short(past.id)
        return past.id, past.job

    change, (undone, job) = store.write("undo", plan)
    return {**facts_changed(change), "undid": undone, "job": job}


def _is_reversible(past: RecordedChange) -> bool:
    return any(traits_of(event["op"]).undoable or event.get("how") == "used" for event in past.events)


def _undid_a_change(past: RecordedChange, changes: list[RecordedChange]) -> bool:
    """Declining held edits is an `undo` too, but that is final."""
    undid = {event["target"] for event in past.events if event["op"] == "undo"}
    return any(one.id in undid and all(event["op"] != "hold" for event in one.events) for one in changes)


def _latest(changes: list[RecordedChange], undone: Container[str]) -> RecordedChange:
    for past in reversed(changes):
        if past.job == "forget":  # The user may mean this one, and must not lose another instead.
            return past
        if _is_reversible(past) and past.id not in undone and past.job not in _NOT_BY_DEFAULT:
            return past
    raise MemctlError("There is no change to undo.", fix="`memctl log` lists the changes.")


def _edit_since(changes: list[RecordedChange], past: RecordedChange, undone: Container[str]) -> RecordedChange | None:
    later = reversed(changes[changes.index(past) + 1 :])
    edits = (one for one in later if one.job == HAND_EDITS and one.id not in undone)
    return next(filter(_is_reversible, edits), None)


def _check(past: RecordedChange, changes: list[RecordedChange], undone: Container[str]) -> None:
    name, job = short(past.id), past.job
    if past.id in undone:
        raise MemctlError(f"{name} is already undone.", fix="To bring it back, undo the undo: see `memctl log`.")
    if job in ("forget", "init"):
        raise MemctlError(f"{name} is `{job}`, which cannot be undone.", fix="Name another change: see `memctl log`.")
    if not (_is_reversible(past) or _undid_a_change(past, changes)):
        raise MemctlError(
            f"{name} ({job}) changed no fact, and stored messages and entries are never taken back.",
            fix="To remove a conversation for good: memctl forget --conversation ID",
        )


def _invert(past: RecordedChange, events: list[Event], change: Change) -> None:
    places = [place for place, event in enumerate(events) if event["change"] == past.id]
    before, after = fold(events[: places[0]]).facts, fold(events[: places[-1] + 1]).facts
    undone = change.state.undone
    later = [event for event in events[places[-1] + 1 :] if event["change"] not in undone]
    facts = change.state.facts
    for event in (event for event in past.events if "old_body" in event and event["target"] in facts):
        _restore_skill(event, change)
    touched = [id for id in dict.fromkeys(event["target"] for event in past.events) if id in after and id in facts]
    # A line that was corrected or confirmed by hand since is no longer this change's to take back.
    corrected = {id for id, fact in facts.items() if fact.status == "superseded"}
    for id in sorted(touched, key=lambda id: after[id].status != "live"):
        is_overtaken = id in corrected and facts[id].successor in corrected
        if _stands_as_left(facts[id], after[id], later) and not is_overtaken:
            replaced = next((old for old in touched if after[old].successor == id), None)
            _move_back(facts[id], before.get(id), replaced, change)
        was = before.get(id)
        if was and facts[id].status == "live" and was.pinned != after[id].pinned == facts[id].pinned:
            change.set_pinned(id, was.pinned)
        if was and facts[id].status == "live" and was.project != after[id].project == facts[id].project:
            change.move(id, was.section, was.project)


def _restore_skill(amendment: Event, change: Change) -> None:
    """Give a skill the steps that it had before. Later edits of the file are merged with them."""
    fact = change.state.facts[amendment["target"]]
    if fact.status == "live":
        change.rewrite(fact.file, amendment["old_body"].encode(), amendment["body"].encode())
        change.add(fact.id, fact.file, fact.text, said=fact.said, body=amendment["old_body"], old_body=fact.body or "")


def _stands_as_left(fact: Fact, left: Fact, later: list[Event]) -> bool:
    is_in_place = fact.status == left.status or (left.status, fact.status) == ("live", "evicted")
    is_claimed = fact.pinned > left.pinned or any(e["op"] == "add" and e["target"] == fact.id for e in later)
    return is_in_place and not is_claimed


def _move_back(fact: Fact, was: Fact | None, replaced: str | None, change: Change) -> None:
    status = was.status if was else "retracted"
    successor = change.state.facts.get(fact.successor or "") if fact.status == "superseded" else None
    if status == fact.status or (successor and _is_kept(successor, change)):
        return
    if status == "live":
        change.restore(fact.id)
    elif status == "retracted":
        change.retract(fact.id, successor=replaced)  # So that the old line returns to its place.
    elif was and status == "superseded":
        change.supersede(fact.id, said=was.ended, successor=was.successor)
    elif fact.status == "live":
        change.evict(fact.id, reason="undone")


def _is_kept(successor: Fact, change: Change) -> bool:
    """Bringing back the old line beside a correction that the user has pinned or written would leave both."""
    return successor.status == "live" and (successor.pinned or successor.protected)
