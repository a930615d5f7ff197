"""What the user, or an agent, says about single facts: remember, pin, unpin and used."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict, cast

from memctl.base.errors import MemctlError, UsageError
from memctl.base.redaction import redact
from memctl.base.text import clean, normalise, one_line, plural, shorten
from memctl.commands.show import cited, find_id, show, view_in
from memctl.index.scope import EVERYTHING, Scope
from memctl.language.rules import is_standing
from memctl.language.triggers import split_triggers, terms_in, with_triggers
from memctl.language.words import content_words, is_content, words
from memctl.projects import Projects
from memctl.records.events import Event, FactDetails
from memctl.records.facts import DOCUMENTS, MEMORY, REPLACED_MESSAGE, Fact
from memctl.records.fold import State
from memctl.records.ids import FACT, MESSAGE, fact_id, looks_like_id, make_id, short
from memctl.records.lookup import matching_facts, one_fact, only_fact
from memctl.records.types import Actor, Evidence, Message
from memctl.store import Store
from memctl.workspace.change import Change
from memctl.workspace.fact_views import FactView
from memctl.workspace.memory_budget import bring_back
from memctl.workspace.settings import load_user_config
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

LONGEST_TEXT, _OF_A_MESSAGE = 10_000, 300
_SHARE_OF_A_VERSION, _MOST_SIMILAR = 0.6, 3


class Remembered(FactView):
    """The result of `remember`. While a correction waits, the fact is the one that still holds."""

    change: str | None
    new: bool
    replaced: FactView | None
    similar: list[FactView]  # Live lines that look like older versions of it.
    waiting: str | None  # The id of an agent's correction that only the user can let through.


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
    replaces: str | None = None,
    when: Sequence[str] = (),
    before: Sequence[str] = (),
    by: Actor = "user",
    scope: Scope = EVERYTHING,
) -> Remembered:
    """Add a fact or, with `replaces`, put it in place of another, whose project, tags, triggers and pin it inherits.

    `replaces` may be a message's id too.
    `scope` is what the caller may see of the other facts.
    """
    wording = _with_triggers(_as_fact(text), when, before)
    check_importance(importance)
    project, labels = safe_line(project or "") or None, [safe for tag in tags if (safe := safe_line(tag))]
    details = FactDetails(importance=importance, tags=labels, project=project, section=project)
    projects = Projects(store)
    meant = projects.resolved(Scope(project)) if project else scope
    if by != "user":
        from memctl.ingest.exclusions import Exclusions, excluded

        if Exclusions(load_user_config(), projects).has_folder(str(Path.cwd()), project or scope.project):
            raise excluded("This fact")

    def plan(snapshot: Snapshot, change: Change) -> tuple[str, str | None]:
        change.by, change.repositories = by, projects.repositories()
        if replaces is None and (same := _same_but_for_triggers(change.state, wording, project)):
            id, old = _replace(change, same, wording, details), same.id
        elif replaces is None:
            id, old = _add(change, wording, details, only_marks=bool(labels or importance or pin)), None
        elif looks_like_id(replaces) and replaces.startswith(MESSAGE):
            [message] = show(store, replaces, scope, context=0)["messages"]
            id, old = _replace_message(change, message, wording, details)
        else:
            fact = _replaceable(change.state, replaces, scope, meant)
            id, old = _replace(change, fact, wording, details), fact.id
        if pin:
            change.set_pinned(id, True)
        change.summary = short(id)
        return id, old

    change, (id, old) = store.write("remember", plan)
    facts, waiting = change.state.facts, next((one["id"] for one in change.events if one["op"] == "hold"), None)
    view = partial(view_in, store, scope=scope)
    similar = [] if old or not change.added() else _older_versions(facts[id], change.state, meant)
    if old and facts[old].kind == REPLACED_MESSAGE:
        similar = [fact for fact in change.state.lines("live") if set(cited(fact)) & set(cited(facts[old]))]
    return {
        **view(facts[id]),
        "change": change.committed_id,
        "new": bool(change.added()),
        "replaced": view(facts[old]) if old and not waiting else None,
        "similar": list(map(view, similar)),
        "waiting": waiting,
    }


def check_importance(importance: int | None) -> None:
    """Raise unless an importance is in range."""
    if importance is not None and not 1 <= importance <= 10:
        raise UsageError(f"An importance of {importance} is out of range.", fix="Give 1 to 10.")


def _add(change: Change, wording: str, details: FactDetails, *, only_marks: bool) -> str:
    """Add a fact or confirm it. A project's is widened to all only by the user, and not by tagging or pinning it."""
    state = change.state
    line = state.line_for_project(MEMORY, wording, details["project"])
    id = fact_id(MEMORY, line)
    known = state.facts.get(id)
    if known and known.project and not details["project"]:
        if only_marks or change.by != "user":
            details = details | FactDetails(project=known.project, section=known.section)
        elif known.status == "live":
            change.move(id, "", None)
    if is_live := bool(known and known.status == "live"):
        change.use(id, "said", project=details["project"])
    elif change.by != "user":
        _check_agents_word(line, state)
    if change.by == "user" or not is_live:
        change.add(id, MEMORY, line, **(details | FactDetails(again=id in state.erased)))
    return id


def _replaceable(state: State, wanted: str, scope: Scope, meant: Scope) -> Fact:
    """Find the fact to replace. Words name one of the project that is meant or, failing that, one that holds there."""
    shown = {id: fact for id, fact in state.facts.items() if scope.shows(fact.project)}
    own = {id: fact for id, fact in shown.items() if meant.owns(fact.project)}
    others = {id: fact for id, fact in shown.items() if meant.shows(fact.project) or looks_like_id(wanted)}
    old = only_fact(matching_facts(own, wanted) or matching_facts(others, wanted), wanted)
    if old.is_skill or old.status not in ("live", "evicted"):
        what = "a skill" if old.is_skill else old.status
        raise MemctlError(f"{short(old.id)} is {what}, so it cannot be replaced.", fix="Name a fact that still holds.")
    return old


def _replace_message(change: Change, message: Message, wording: str, details: FactDetails) -> tuple[str, str]:
    """Add a fact, and supersede by it one that quotes a whole message. As after any correction, those words end."""
    old, state = make_id(FACT, REPLACED_MESSAGE, message["id"]), change.state
    if old in state.facts and state.facts[old].change not in state.undone:
        raise MemctlError("That message has been replaced already.", fix="Name the fact that took its place.")
    if change.by != "user" and message["role"] == "user":
        raise MemctlError("That message is the user's own.", fix="Only the user can replace it.")
    own = message.get("project")
    project = details["project"] or own
    new = _add(change, wording, details | FactDetails(project=project, section=project), only_marks=False)
    evidence = [Evidence(id=message["id"], quote=message["text"][:LONGEST_TEXT])]
    quoting = FactDetails(kind=REPLACED_MESSAGE, project=own, evidence=evidence)
    change.add(old, MEMORY, shorten(message["text"], _OF_A_MESSAGE), **quoting)
    change.supersede(old, successor=new)
    return new, old


def _replace(change: Change, old: Fact, wording: str, given: FactDetails) -> str:
    """Supersede a fact, or hold the correction for the user. Return the id of the fact that holds afterwards."""
    state, project = change.state, given["project"] or old.project
    if not split_triggers(wording)[1]:
        wording += old.head.removeprefix(split_triggers(old.head)[0])
    # What the user has nested under the old line stays, under the new one.
    line = state.line_for_project(old.file, wording + old.text.removeprefix(old.head), project)
    id = fact_id(old.file, line)
    if id == old.id:
        raise UsageError("The new text is the same as the old.", fix="Give the corrected fact.")
    details = FactDetails(
        section=old.section if project == old.project else project,
        project=project,
        kind=old.kind,
        importance=given["importance"] or old.importance,
        tags=list(dict.fromkeys([*old.tags, *(given["tags"] or [])])),
        again=id in state.erased,
    )
    if change.by != "user":
        _check_agents_word(line, state)
    if change.by != "user" and (old.pinned or _is_users_own(old)):
        addition = {"op": "add", "target": id, "file": old.file, "text": line} | details
        ending: Event = {"op": "supersede", "target": old.id, "successor": id}
        reason = f"an agent wants to correct a line that {'is pinned' if old.pinned else 'is your own'}"
        change.hold([cast(Event, {key: value for key, value in addition.items() if value}), ending], reason=reason)
        return old.id
    was_pinned = old.pinned
    change.add(id, old.file, line, **(details | FactDetails(protected=old.protected)))
    change.supersede(old.id, successor=id)
    if was_pinned:
        change.set_pinned(id, True)
    return id


def _is_users_own(fact: Fact) -> bool:
    """Say whether the user wrote a line, or it is a rule or a detail that was taken from their words."""
    is_quoted = bool(fact.evidence) and (fact.provisional or is_standing(fact.text))
    return fact.by == "user" or fact.protected or fact.file != MEMORY or is_quoted


def _older_versions(new: Fact, state: State, scope: Scope) -> list[Fact]:
    """Find the live lines that have most of a new one's words, numbers aside, the closest first."""

    def subject(fact: Fact) -> set[str]:
        return {word for word in content_words(fact.head) if not word.isdigit()}

    def beginnings(fact: Fact) -> set[str]:
        return {word[:3] for word in words(fact.head) if is_content(word)}

    own, own_beginnings, shares = subject(new), beginnings(new), {}
    for fact in state.lines("live"):
        # Stemming is slow, and a line in which no word begins alike is no version of this one.
        if fact is not new and scope.shows(fact.project) and (not own_beginnings or own_beginnings & beginnings(fact)):
            other = subject(fact)
            shares[fact.id] = len(own & other) / max(len(own), len(other), 1)
    closest = sorted((id for id in shares if shares[id] >= _SHARE_OF_A_VERSION), key=lambda id: -shares[id])
    return [state.facts[id] for id in closest[:_MOST_SIMILAR]]


def set_pinned(store: Store, wanted: Sequence[str], *, pinned: bool) -> Marked:
    """Pin or unpin facts, given by their ids or words. Pinning an evicted fact brings it back."""

    def plan(snapshot: Snapshot, change: Change) -> list[str]:
        facts = [_pinnable(one_fact(snapshot.state, one)) for one in wanted]
        for fact in facts:
            if pinned and fact.status == "evicted":
                change.restore(fact.id)
            if fact.pinned != pinned:
                change.set_pinned(fact.id, pinned)
        change.summary = plural(len(facts), "fact")
        return [fact.id for fact in facts]

    change, ids = store.write("pin" if pinned else "unpin", plan)
    return {"change": change.committed_id, "ids": ids}


def used(store: Store, wanted: Sequence[str], scope: Scope = EVERYTHING, *, by: Actor = "user") -> Marked:
    """Facts gain strength, and all the items become each other's companions."""

    def plan(snapshot: Snapshot, change: Change) -> list[str]:
        ids = list(dict.fromkeys(find_id(store, snapshot, one, scope) for one in wanted))
        for id in ids:
            change.use(id, "used", by)
        bring_back(change)
        change.summary = plural(len(ids), "item")
        return ids

    change, ids = store.write("used", plan)
    return {"change": change.committed_id, "ids": ids}


def _check_agents_word(line: str, state: State) -> None:
    """An agent may be repeating an old pack."""
    from memctl.evidence.restatement import is_restatement

    ended = [fact for fact in state.lines("retracted", "superseded") if is_restatement(line, fact.text)]
    if ended or any(fact_id(file, line) in state.erased for file in DOCUMENTS):
        raise MemctlError("The user has deleted or corrected that fact.", fix="Only the user can bring it back.")


def _pinnable(fact: Fact) -> Fact:
    if fact.is_skill or fact.status not in ("live", "evicted"):
        what = "a skill" if fact.is_skill else fact.status
        raise MemctlError(f"{short(fact.id)} is {what}, so it is in no list.", fix="Use `memctl remember --pin TEXT`.")
    return fact


def safe_line(text: str) -> str:
    """Make one line of a text, with no secret in it."""
    return one_line(redact(clean(text)))


def _with_triggers(line: str, when: Sequence[str], before: Sequence[str]) -> str:
    """Write triggers at the end of a line, if they will be read back as they were given."""
    if not (when or before):
        return line
    terms = [[term for given in kind for term in terms_in(safe_line(given)) or [""]] for kind in (when, before)]
    written = with_triggers(line, *terms)
    if not {*terms[0], *terms[1]} <= {term for read in split_triggers(written)[1].values() for term in read}:
        fix = "Give words, a path or a glob, with any brackets in pairs: --when 'npm publish, docs/'"
        raise UsageError("A trigger is empty, too long, or has an unmatched bracket.", fix=fix)
    return written


def _same_but_for_triggers(state: State, wording: str, project: str | None) -> Fact | None:
    """Find the line to which a text only adds or changes triggers."""
    said, triggers = split_triggers(wording)
    lines = (fact for fact in state.lines("live") if triggers and fact.project == project)
    others = (fact for fact in lines if normalise(fact.head) != normalise(wording))
    return next((fact for fact in others if normalise(split_triggers(fact.head)[0]) == normalise(said)), None)


def _as_fact(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise UsageError(
            f"A fact holds at most {LONGEST_TEXT:,} characters.", fix="Import longer notes with `memctl consolidate`."
        )
    line = safe_line(text)
    if line != one_line(clean(text)):
        log.warning("A secret or a private span was taken out of the text.")
    line = line.removeprefix("- ")
    if not line.strip("-.。'\"`‘’‚“”„«» "):
        raise UsageError("There is nothing to remember.", fix='Give some text: memctl remember "Staging is on 6543"')
    return line
