"""All state is this one pure fold over the events."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby, permutations
from typing import assert_never

from memctl.language.triggers import split_triggers
from memctl.records.events import OPS, Event, Op
from memctl.records.facts import DEFAULT_IMPORTANCE, Fact, FactStatus, head_of
from memctl.records.ids import fact_id
from memctl.records.times import instant
from memctl.records.types import Amendment, Claim

WHOLE_ENTRY = ""  # In place of a rejected fact's text: nothing that the entry says is trusted.

_ATTENTION_STEP = 0.3
_MOST_REPEATS = 20
# `used` with a whole pack's ids says little about which belong together, and pairs grow with the square.
_MOST_COMPANIONS_AT_ONCE = 20


@dataclass
class State:
    facts: dict[str, Fact] = field(default_factory=dict)
    dreamed: set[str] = field(default_factory=set)
    skimmed: set[str] = field(default_factory=set)  # Entries that a dream without a model has read.
    extracted: dict[str, list[Claim]] = field(default_factory=dict)  # By entry, from a dream that stopped midway.
    failures: Counter[str] = field(default_factory=Counter)  # Runs in which an entry failed while others went in.
    erased: dict[str, str] = field(default_factory=dict)  # Id to when it was forgotten.
    holds: dict[str, Event] = field(default_factory=dict)  # By their own ids: edits held back for the user.
    rejected: dict[str, list[str]] = field(default_factory=dict)  # By entry: its facts that the review rejected.
    amendments: dict[str, Amendment] = field(default_factory=dict)  # By message.
    undos: dict[str, str] = field(default_factory=dict)  # In order: each undo's change, and the one that it undid.
    together: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    seq: int = 0

    @property
    def undone(self) -> set[str]:
        """The changes that stand undone."""
        return _undone(self.undos)

    def lines(self, *statuses: FactStatus) -> list[Fact]:
        """The facts that are or were list items, which leaves out skills."""
        return [fact for fact in self.facts.values() if fact.status in statuses and not fact.is_skill]

    def waiting(self) -> list[Event]:
        """The holds that the user has still to decide."""
        return [hold for hold in self.holds.values() if self.still_held(hold)]

    def open_holds(self) -> list[str]:
        """One id for each run that has left something to decide."""
        return list(dict.fromkeys(hold["target"] for hold in self.waiting()))

    def disputed(self) -> set[str]:
        """The lines whose correction or removal waits for the user."""
        held = (event for hold in self.holds.values() for event in self.still_held(hold))
        return {event["target"] for event in held if event["op"] == "supersede"}

    def hold_names(self) -> list[str]:
        """The ids by which holds are decided: each one's own, and its run's."""
        return [*self.holds, *dict.fromkeys(hold["target"] for hold in self.holds.values())]

    def holds_named(self, id: str) -> list[Event]:
        """The holds that an id stands for: one of them, those of a run, or those of a change."""
        return [hold for hold in self.holds.values() if id in (hold["id"], hold["target"], hold["change"])]

    def still_held(self, hold: Event) -> list[Event]:
        """List a hold's events, less those that later changes have settled. A correction lapses with its old line."""
        held = hold.get("held", [])
        applying = [event for event in held if self._applies(event, hold)]
        endings = [event for event in held if event["op"] not in ("add", "restore")]
        return applying if not endings or any(event in applying for event in endings) else []

    def _applies(self, event: Event, hold: Event) -> bool:
        fact = self.facts.get(event["target"])
        if event["op"] == "add":
            ended = self.erased.get(event["target"]) or (fact and fact.ended)
            return instant(ended) < instant(hold["at"]) if ended else not fact
        if event["op"] == "restore":
            return bool(fact and fact.status == "evicted")
        # Pinning a line is an answer, unless it was pinned already.
        return bool(fact and fact.status == "live" and (not fact.pinned or fact.id in hold.get("ids", [])))

    def line_for_project(self, file: str, text: str, project: str | None) -> str:
        """Return the text of a project's line: with that project's name added, if another project has the same text."""
        known = self.facts.get(fact_id(file, text))
        if not project or not known or known.project in (None, project):
            return text
        said, triggers = split_triggers(head_of(text))
        return f"{said} ({project}){text.removeprefix(said)}" if triggers else f"{text} ({project})"


def in_order(events: Iterable[Event]) -> list[Event]:
    """The one order that every machine agrees on, with each event once and the erased ones left out."""
    unique = {event["id"]: event for event in events if "op" in event}
    return sorted(unique.values(), key=position)


def position(event: Event) -> tuple[int, str, int]:
    """Place an event in that order."""
    return event.get("seq", 0), event["change"], event.get("n", 0)


def fold(events: Iterable[Event], start: State | None = None) -> State:
    """Work out the state from the events. `start` is that of earlier ones, and is changed in place."""
    state = start or State()
    ordered = in_order(events)
    undone = _undone({event["change"]: event["target"] for event in ordered if event["op"] == "undo"})
    for id, group in groupby(ordered, key=lambda event: event["change"]):
        change = [event for event in group if id not in undone or not _only_confirms(state, event)]
        for event in change:
            step(state, event)
        _pair_up(state, [event["target"] for event in change if event.get("how") == "used"])
    return state


def _only_confirms(state: State, event: Event) -> bool:
    """Say whether an event uses a fact, or adds to one that is there. It has no inverse, so an undo leaves it out."""
    fact = state.facts.get(event["target"])
    return event["op"] == "use" or (event["op"] == "add" and fact is not None and fact.status == "live")


def step(state: State, event: Event) -> None:  # noqa: C901 - One case for each op, so that mypy finds a missing one.
    """Apply one event. An unknown op, or one whose fact is unknown, changes nothing."""
    state.seq = max(state.seq, event.get("seq", 0))
    op, ids = event["op"], event.get("ids", [])
    if op not in OPS:
        return
    match op:
        case "add":
            _add(state, event)
        case "supersede" | "retract" | "evict" | "restore" | "pin" | "unpin" | "use" | "follow" | "move":
            if fact := state.facts.get(event["target"]):
                _ON_FACT[op](fact, event)
        case "extract":
            state.extracted[event["target"]] = event.get("facts", [])
        case "dreamed":
            state.dreamed.update(ids)
        case "skimmed":
            state.skimmed.update(ids)
        case "fail":
            state.failures.update(ids)
        case "retry":
            _retry(state, event)
        case "reject":
            state.rejected.setdefault(event["target"], []).append(event.get("text", ""))
        case "amend":
            state.amendments |= {id: state.amendments.get(id, {}) | event.get("amendment", {}) for id in ids}
        case "hold":
            state.holds[event["id"]] = event
        case "accept":
            _close_holds(state, event)
        case "undo":
            _close_holds(state, event)
            state.undos[event["change"]] = event["target"]
        case "erase":
            _erase(state, event)
        case "refuse" | "change":
            pass
        case _:
            assert_never(op)


def _close_holds(state: State, event: Event) -> None:
    for hold in state.holds_named(event["target"]):
        del state.holds[hold["id"]]


def _pair_up(state: State, used: list[str]) -> None:
    for one, other in permutations(used[:_MOST_COMPANIONS_AT_ONCE], 2):
        state.together[one][other] += 1


def _add(state: State, event: Event) -> None:
    target, said = event["target"], event.get("said", event["at"])
    if target in state.erased and not event.get("again"):
        return
    state.erased.pop(target, None)
    known = state.facts.get(target)
    if known and known.status == "live":
        known.said = max(known.said, said, key=instant)
        known.by = "user" if event["by"] == "user" else known.by
        if known.files and event["by"] == "user" and not event.keys() & {"source", "said"}:
            known.source = None  # The user has now said it, so it outlasts its files.
        known.protected |= event.get("protected", False)
        known.provisional &= event.get("provisional", False)
        known.body = event.get("body", known.body)
        known.importance = event.get("importance", known.importance)
        known.tags = list(dict.fromkeys(known.tags + event.get("tags", [])))
        return
    # Another machine's dream may add what this one has since deleted or corrected.
    if known and known.ended and event.get("evidence") and instant(said) < instant(known.ended):
        return
    earlier = [span for span in known.spans if span[1]] if known else []
    state.facts[target] = Fact(
        id=target,
        file=event["file"],
        text=event["text"],
        said=said,
        active=event["at"],
        by=event["by"],
        change=event["change"],
        section=event.get("section", ""),
        kind=event.get("kind", "fact"),
        importance=event.get("importance", DEFAULT_IMPORTANCE),
        tags=event.get("tags", []),
        project=event.get("project"),
        repository=event.get("repository"),
        evidence=event.get("evidence", []),
        entry=event.get("entry"),
        source=event.get("source"),
        files=event.get("files"),
        body=event.get("body"),
        until=event.get("until"),
        spans=[*earlier, (said, None)],
        protected=event.get("protected", False),
        provisional=event.get("provisional", False),
    )


def _end(fact: Fact, status: FactStatus, at: str) -> None:
    fact.status, fact.pinned = status, False
    if len(fact.spans) > 1 and instant(at) < instant(fact.spans[-1][0]):  # Its return is being undone.
        fact.spans.pop()
        fact.said = fact.spans[-1][0]
    fact.spans[-1] = (fact.spans[-1][0], at)


def _supersede(fact: Fact, event: Event) -> None:
    if fact.status in ("live", "evicted"):
        _end(fact, "superseded", event.get("said", event["at"]))
        fact.successor = event.get("successor")
    elif fact.successor and event.get("successor", fact.successor) != fact.successor:
        fact.rival_successors.append(event["successor"])


def _retract(fact: Fact, event: Event) -> None:
    _end(fact, "retracted", event.get("said", event["at"]))
    fact.successor = event.get("successor")


def _evict(fact: Fact, event: Event) -> None:
    # A pin or a hand-written copy may have come from another machine since.
    if fact.status == "live" and not (fact.pinned or fact.protected or fact.is_instruction):
        fact.status, fact.uses_while_evicted = "evicted", 0


def _restore(fact: Fact, event: Event) -> None:
    # Only the user brings back what the user deleted.
    if fact.status != "retracted" or event["by"] == "user":
        fact.status, fact.successor, fact.active = "live", None, event["at"]
        fact.spans[-1] = (fact.spans[-1][0], None)


def _follow(fact: Fact, event: Event) -> None:
    fact.files = event.get("files", [])


def _move(fact: Fact, event: Event) -> None:
    fact.section, fact.project = event.get("section", ""), event.get("project")
    fact.repository = None


def _pin(fact: Fact, event: Event) -> None:
    fact.pinned = event["op"] == "pin" and fact.status == "live"


def _use(fact: Fact, event: Event) -> None:
    """Count a use of a fact. Being matched by a query only resets its idle time."""
    when, how = event.get("said", event["at"]), event.get("how")
    fact.active = max(fact.active, when, key=instant)
    if how == "matched":
        return
    fact.uses += 1
    fact.uses_while_evicted += fact.status == "evicted"
    if how in ("used", "said"):
        fact.attention += _ATTENTION_STEP * (1 - fact.attention)
    if how == "said":
        fact.said = max(fact.said, when, key=instant)
        fact.repeats = [*fact.repeats, *event.get("evidence", [])][-_MOST_REPEATS:]
        fact.project = fact.project if "project" in event else None
        if fact.by == "agent" and "evidence" in event:  # The user's own words now bear it out.
            fact.by = "model"


def _erase(state: State, event: Event) -> None:
    for erased in event.get("ids", []):
        state.erased[erased] = event["at"]
        state.facts.pop(erased, None)


def _undone(undos: dict[str, str]) -> set[str]:
    """Go from the last undo to the first, since one that was itself undone counts for nothing."""
    undone: set[str] = set()
    for change, target in reversed(undos.items()):
        if change not in undone:
            undone.add(target)
    return undone


def _retry(state: State, event: Event) -> None:
    for entry in event.get("ids", []):
        state.failures.pop(entry, None)


_ON_FACT: dict[Op, Callable[[Fact, Event], None]] = {
    "supersede": _supersede,
    "retract": _retract,
    "evict": _evict,
    "restore": _restore,
    "pin": _pin,
    "unpin": _pin,
    "use": _use,
    "follow": _follow,
    "move": _move,
}
