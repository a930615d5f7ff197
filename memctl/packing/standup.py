"""The work of some days, by project and branch: its chats, commits and pull requests, and what is merged."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time

from memctl.base.redaction import redact
from memctl.base.text import clean, plural, shorten
from memctl.index.passages import TEXT, safe_name
from memctl.index.reading import IndexReader, NotedTurn
from memctl.index.scope import Scope
from memctl.language.dates import Period
from memctl.language.prose import BRIEF_REQUEST, listed
from memctl.packing.in_git import InGit, Repositories
from memctl.packing.recap import RecappedChat, details, in_a_line, subject_of
from memctl.packing.sections import Section, section
from memctl.records.ids import make_id, short
from memctl.records.types import Commit
from memctl.repository import without_request_number
from memctl.repository.branches import Branches

_MOST_CHATS, _MOST_IN_FULL = 100, 2
_CHATS_OF_A_BRANCH, _MOST_COMMITS = 6, 6


@dataclass
class _Work:
    """What was done on one branch."""

    project: str | None
    branch: str
    chats: list[RecappedChat] = field(
        default_factory=list
    )  # The latest first, each with only its turns on this branch.

    @property
    def turns(self) -> list[NotedTurn]:
        return sorted((turn for chat in self.chats for turn in chat.noted), key=lambda turn: turn.time)


def standup(reader: IndexReader, scope: Scope, periods: list[Period], repositories: Repositories) -> Iterator[Section]:
    """Sum up some days. The projects, and the branches of each, stand in the order of their latest work."""
    since = max(filter(None, [scope.since, min(period.first for period in periods)]))
    until = min(filter(None, [scope.until, max(period.last for period in periods)]))
    scope = replace(scope, since=since, until=until)
    heads = reader.noted_chats(scope, _MOST_CHATS)
    found: dict[tuple[str | None, str], _Work] = {}
    for head in heads:
        noted = reader.noted_turns(head.id, scope)
        for branch in dict.fromkeys(turn.branch for turn in reversed(noted)):
            chat = RecappedChat(head, [turn for turn in noted if turn.branch == branch])
            if any(turn["is_request"] or turn["changed"] or turn["commits"] for turn in chat.turns):
                found.setdefault((head.project, branch), _Work(head.project, branch)).chats.append(chat)
    projects, taken = [head.project for head in heads], set[str]()
    for place, work in enumerate(sorted(found.values(), key=lambda work: projects.index(work.project))):
        head = work.chats[0].head
        if head.id in taken:  # A pack holds each id once, and a chat may have worked on several branches.
            head = head._replace(id=make_id("p", head.id, work.branch))
        taken.add(head.id)
        others = (other for other in found.values() if other.project == work.project)
        told = {one["subject"] for other in others for turn in other.turns for one in turn.summary["commits"]}
        title, lines = _described(work, scope, repositories.of(work.project), told, in_full=len(heads) <= _MOST_IN_FULL)
        counts = {word: tokens for turn in work.turns for word, tokens in turn.word_counts.items()}
        yield section(head, place, title, lines, TEXT, counts)


def _described(work: _Work, scope: Scope, git: InGit, told: set[str], *, in_full: bool) -> tuple[str, list[str]]:
    """Write a branch's heading and lines. `told` has the subjects of the commits that any chat reports."""
    # "Before March" and "after March" have no other end that a clock can show.
    first, last = max(scope.since or date.min, date(2000, 1, 1)), min(scope.until or date.max, date(3000, 1, 1))
    start, end = datetime.combine(first, time.min).timestamp(), datetime.combine(last, time.max).timestamp()
    turns = [turn.summary for turn in work.turns]
    made = [commit for turn in turns for commit in turn["commits"]]
    state = git.state(work.branch, made, start)
    is_default = git.ask(lambda branches: branches.default == work.branch)
    typed = git.ask(lambda branches: _commits_of(branches, work.branch, start, end)) or []
    untold = (commit for commit in typed if without_request_number(commit["subject"]) not in told)
    commits = {commit["subject"]: commit for commit in (*made, *untold)}.values()
    requests = dict.fromkeys(address for turn in turns for address in turn["pull_requests"])
    lines = [f"Pull request: {address}{_request_state(address, state, git, start)}" for address in requests]
    if subjects := [f"{commit['hash']} {subject_of(commit, git, start)}" for commit in reversed(commits)]:
        lines.append(f"Committed: {listed(subjects, _MOST_COMMITS, '; ')}")
    chats = work.chats[:_CHATS_OF_A_BRANCH]
    lines += [f"- {chat.head.local_time[:10]} {in_a_line(chat)} ({short(chat.head.id)})" for chat in chats]
    if more := len(work.chats) - len(chats):
        lines.append(f"- and {plural(more, 'more chat')}")
    wanted = ("Failing", "To do", *(("Then", "Changed", "Uncommitted", "Ended") if in_full else ()))
    lines += [
        f"{label}: {text}" for label, text in details(RecappedChat(chats[0].head, work.turns), git) if label in wanted
    ]
    name = ", ".join(filter(None, map(safe_name, [work.project or "", work.branch])))
    return f"Work in {name}{f': {state}' if state and not is_default else ''}" if name else "Work", lines


def _commits_of(branches: Branches, branch: str, start: float, end: float) -> list[Commit]:
    """List the user's commits of those days on a branch, oldest first, whoever typed `git commit`."""
    found = branches.default_commits(start) if branch == branches.default else branches.own_commits(branch)
    return [
        Commit(hash=commit.hash[:8], subject=shorten(redact(clean(commit.subject)), BRIEF_REQUEST))
        for commit in reversed(found)
        if start <= commit.time <= end and len(commit.parents) < 2 and branches.repository.is_users(commit)
    ]


def _request_state(address: str, state: str | None, git: InGit, since: float) -> str:
    """git does not show whether a request was closed, but only whether its branch or its number has landed."""
    number = re.compile(rf"(?:\([#!]|request #|request \S*!){address.rpartition('/')[2]}\b")
    landed = git.ask(lambda branches: branches.default_commits(since)) or []
    if state == "merged" or any(number.search(commit.message) for commit in landed):
        return " (merged)"
    return " (not merged)" if state == "open" else ""
