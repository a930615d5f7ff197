"""The workspace at a glance: what it holds, how full it is, what waits, and what that will cost."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice
from math import ceil
from typing import TypedDict

from memctl.base.text import plural, shorten
from memctl.base.tokens import count_tokens
from memctl.dreaming import dream_queue
from memctl.evidence.gone_files import files_gone_from
from memctl.index import EntryHead
from memctl.llm import Model, Spent, spent_today
from memctl.projects import Projects
from memctl.records.facts import SOUL, USER, is_working, tiers
from memctl.records.ids import short
from memctl.store import Store
from memctl.workspace import markdown, memory_budget
from memctl.workspace.runs import nightly_problem
from memctl.workspace.skills import skill_paths
from memctl.workspace.snapshot import Snapshot

_WARN_AT = 0.8
_WEEKS, _MOST_NAMED = 12, 5
# Rough sizes, in tokens, for the estimate: each phase's prompt beside its sources, and its reply.
_EXTRACTION, _REVIEW = (2000, 1500), (6000, 1000)
_TOKENS_PER_CALL, _CHATS_PER_CALL = 24_000, 10
_SHOWN_OF_WORK = 0.15  # A model reads an agent's chat in brief.


class Backlog(TypedDict):
    calls: int
    tokens: int
    cost: float | None


class ProjectStatus(TypedDict):
    """What is stored of one project, or of none."""

    project: str | None
    chats: int
    facts: int
    last_stored: str | None  # The time of its latest message.
    weeks: list[int]  # Its messages in each of the last twelve weeks, oldest first.


class Status(TypedDict):
    projects: list[ProjectStatus]  # The most recent first.
    workspace: str
    model: str | None
    messages: int
    conversations: int
    entries: int
    skills: int
    tiers: dict[str, int]
    pressure: float  # The share of `memory_budget` that evictable lines take.
    working_tokens: int
    pending: int
    set_aside: list[str]
    holds: list[str]
    gone_files: dict[str, list[str]]  # By fact: the files that it names and its repository has deleted.
    backlog: Backlog  # An estimate.
    spent_today: Spent
    warnings: list[str]


def status(store: Store, model: Model | None) -> Status:
    """Count what the workspace holds, and what is pending."""
    workspace, snapshot, today = store.workspace, store.snapshot(), store.now().date()
    state, heads = snapshot.state, dream_queue.heads_of(store, snapshot.foreign)
    waiting = dream_queue.pending(heads, state)
    labels = Counter(tiers(state.lines("live", "evicted"), today).values())
    report: Status = {
        "projects": _projects(store, snapshot),
        "workspace": str(workspace.root),
        "model": model.name if model else None,
        **store.index.counts(),
        "skills": len(skill_paths(workspace)),
        "tiers": {tier: labels[tier] for tier in ("working", "hot", "warm", "cold")},
        "pressure": round(memory_budget.load(state, workspace.settings) / workspace.settings.memory_budget, 3),
        "working_tokens": _working_tokens(store, snapshot),
        "pending": len(waiting),
        "set_aside": [head.id for head in dream_queue.set_aside(heads, state)],
        "holds": state.open_holds(),
        "gone_files": files_gone_from(store, state.lines("live")),
        "backlog": _backlog(store, waiting, model),
        "spent_today": spent_today(workspace, today),
        "warnings": [],
    }
    report["warnings"] += _warnings(store, snapshot, report)
    return report


def _projects(store: Store, snapshot: Snapshot) -> list[ProjectStatus]:
    today, aliased = store.now().date(), Projects(store).aliased
    facts = Counter(fact.project and aliased(fact.project) for fact in snapshot.state.lines("live"))
    rows = []
    for one in store.index.projects():
        ago = Counter[int]()
        for day, messages in one.days.items():
            ago[max(0, (today - date.fromisoformat(day)).days) // 7] += messages
        weeks, count = [ago[week] for week in reversed(range(_WEEKS))], facts.pop(one.project, 0)
        rows.append(ProjectStatus(project=one.project, chats=one.chats, facts=count, last_stored=one.last, weeks=weeks))
    for name, count in facts.items():
        rows.append(ProjectStatus(project=name, chats=0, facts=count, last_stored=None, weeks=[0] * _WEEKS))
    return rows


def _working_tokens(store: Store, snapshot: Snapshot) -> int:
    """Count the working set's tokens in the project that has the most."""
    lines = [(fact.project, fact.text) for fact in snapshot.state.lines("live") if is_working(fact)]
    lines += [(None, block.text) for name in (USER, SOUL) for block in markdown.parse(snapshot.documents[name]).prose]
    tokens: Counter[str | None] = Counter()
    for project, line in lines:
        tokens[project] += count_tokens(f"- {line}\n", store.workspace.settings.encoding)
    return tokens.pop(None, 0) + max(tokens.values(), default=0)


def _backlog(store: Store, waiting: list[EntryHead], model: Model | None) -> Backlog:
    unread = [head for head in waiting if not head.has_facts]
    uncovered = store.index.uncovered()  # The hooks stored these, so they are agents' chats.
    shown = sum(head.source_tokens * (_SHOWN_OF_WORK if head.project else 1) for head in unread)
    shown += store.index.uncovered_tokens() * _SHOWN_OF_WORK
    unread_chats, chats = (
        len({head.chat or head.id for head in heads}) + len(uncovered) for heads in (unread, waiting)
    )
    extractions = ceil(max(shown / _TOKENS_PER_CALL, unread_chats / _CHATS_PER_CALL))
    reviews = ceil(chats / store.workspace.settings.dream_batch)
    sent, written = (extractions * one + reviews * other for one, other in zip(_EXTRACTION, _REVIEW, strict=True))
    sent += round(shown)
    cost = model.price(sent, written) if model else None
    return {"calls": extractions + reviews, "tokens": sent + written, "cost": cost}


def _warnings(store: Store, snapshot: Snapshot, report: Status) -> Iterator[str]:
    if report["pressure"] >= _WARN_AT:
        yield f"MEMORY.md is at {report['pressure']:.0%} of its budget. `memctl dream` will bring it down."
    if report["working_tokens"] > (budget := store.workspace.settings.pack_budget):
        yield f"The working set has outgrown a pack of {budget:,} tokens. Shorten USER.md and SOUL.md, or unpin."
    if waiting := snapshot.state.waiting():
        yield f"Waiting for your decision: {plural(len(waiting), 'change')}. See: memctl dream --review"
    if gone := report["gone_files"]:
        named = [f"{short(id)} ({shorten(files[0], 60)})" for id, files in islice(gone.items(), _MOST_NAMED)]
        listing = ", ".join(named + ["…"] * (len(gone) > len(named)))
        count = f"{plural(len(gone), 'line')} {'names' if len(gone) == 1 else 'name'}"
        yield f"{count} a file that is gone: {listing}. To correct one: memctl remember TEXT --replaces ID"
    if report["set_aside"]:
        yield f"Dream has set aside {plural(len(report['set_aside']), 'entry')}. Try again: memctl dream --retry"
    for damage in [*snapshot.damage, *store.index.damage()]:
        yield f"{damage}. The next change, or `memctl doctor --fix`, sets it aside."
    yield from filter(None, [nightly_problem(store.workspace, store.now())])
