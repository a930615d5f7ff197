"""Which chats made a commit, by what they ran and by which of its files they changed, and when."""

import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

from memctl.index import Index
from memctl.index.passages import COMMIT, EDIT
from memctl.index.scope import Scope
from memctl.records.times import instant
from memctl.records.work import Turn, main_steps, turns_of
from memctl.repository import UserCommit, UserRepository, without_request_number

Certainty = Literal["certain", "likely", "possible"]

SHORT_HASH = 7
# Work is committed within a week of its chat. A hook may hold a commit up for minutes, and clocks round.
LONGEST_WAIT, _LONGEST_COMMAND, _ROUNDING = 7 * 86400, 600, 2
_MOST_CANDIDATES, _MOST_EARLIER_COMMITS = 8, 500


@dataclass
class Maker:
    """A chat, and its part in some code."""

    turns: list[Turn]  # The whole chat.
    making: list[int]  # The places of the turns that changed the code, or committed it.
    certainty: Certainty
    reason: str


def read_turns(index: Index, conversation: str, scope: Scope) -> list[Turn]:
    """Read the part of a chat that belongs to the scope's project."""
    return list(turns_of(one for one in index.conversation(conversation) if scope.owns(one.get("project"))))


def committers(index: Index, scope: Scope, hash: str) -> list[str]:
    """List the chats in which a command reported a commit with this hash."""
    found = index.read(lambda reader: reader.acts(COMMIT, scope, hash[:SHORT_HASH]))
    return list(dict.fromkeys(act.conversation for act in found if is_same_hash(act.text.split()[0], hash)))


def is_same_hash(one: str, other: str) -> bool:
    """Compare two hashes, either of which may be cut short."""
    return min(len(one), len(other)) >= SHORT_HASH and (one.startswith(other) or other.startswith(one))


def makers_of(
    index: Index, scope: Scope, repository: UserRepository, commit: UserCommit, path: str = ""
) -> list[Maker]:
    """Find the chats that made a commit or, with `path`, its change to that file. The surest comes first."""
    if not (conversations := _candidates(index, scope, commit)):
        return []
    committed = _last_committed(repository, commit)
    parts = [_Part(read_turns(index, one, scope), commit, committed) for one in conversations]
    ran = [part for part in parts if part.committing is not None]
    if ran:  # Another worktree may have had the same files open.
        parts = [part for part in parts if part in ran or part.works_beside(ran[0])]
    elif not repository.is_users(commit):
        parts = [part for part in parts if part.naming is not None]
    seen = [part for part in parts if part in ran or part.naming is not None or part.new_files]
    seen.sort(key=lambda part: (path not in part.new_files, not part.new_files, *part.rank))
    earlier = [part for part in parts if part.edits and part.idle <= LONGEST_WAIT]
    return [part.as_maker(path) for part in seen or sorted(earlier, key=lambda part: part.idle)[:1]]


def _candidates(index: Index, scope: Scope, commit: UserCommit) -> list[str]:
    """List the chats that name the commit, were going on at its time, or changed its files before it."""
    files, day = set(commit.files), date.fromtimestamp(commit.time)
    week = replace(scope, since=day - timedelta(seconds=LONGEST_WAIT), until=day)
    edits = index.read(lambda reader: reader.acts(EDIT, week))
    before = (act for act in edits if instant(act.at) <= commit.time + _ROUNDING)
    editors = [act.conversation for act in before if not files.isdisjoint(map(str.strip, act.text.split(",")))]
    active = index.read(lambda reader: reader.chats_at(commit.time - _LONGEST_COMMAND, commit.time + _ROUNDING, week))
    return list(dict.fromkeys([*committers(index, scope, commit.hash), *active, *editors]))[:_MOST_CANDIDATES]


def _last_committed(repository: UserRepository, commit: UserCommit) -> dict[str, float]:
    """Find for each of a commit's files the time after which an edit was still uncommitted."""
    since = commit.time - LONGEST_WAIT
    times = dict.fromkeys(commit.files, float(since))
    for earlier in repository.log([commit.hash], since=since, limit=_MOST_EARLIER_COMMITS, with_files=True)[1:]:
        # After a rebase, a parent may have been written later than its child, and so holds none of these edits.
        if earlier.time < commit.time:
            times |= {file: max(times[file], earlier.time) for file in earlier.files if file in times}
    return times


@dataclass(eq=False)
class _Part:
    """What one chat shows of a commit."""

    turns: list[Turn]
    commit: UserCommit
    committed: dict[str, float]

    @cached_property
    def edits(self) -> list[tuple[int, str, float]]:
        """Each edit of one of the commit's files before it: the turn's place, the file and the time."""
        return [
            (place, path, instant(message["at"]))
            for place, turn in enumerate(self.turns)
            for message in turn.messages
            for path in message.get("paths", [])
            if message.get("action") == "edit" and path in self.committed and path in turn.changed
            if instant(message["at"]) <= self.commit.time + _ROUNDING
        ]

    @cached_property
    def new_edits(self) -> list[tuple[int, str, float]]:
        """The edits that no earlier commit took."""
        return [(place, path, time) for place, path, time in self.edits if time > self.committed[path]]

    @cached_property
    def new_files(self) -> set[str]:
        return {path for _, path, _ in self.new_edits}

    @cached_property
    def committing(self) -> int | None:
        """The turn that printed the commit's hash or, as a rebase changes that, gave its subject at its time."""
        for place, turn in enumerate(self.turns):
            if any(is_same_hash(made["hash"], self.commit.hash) for made in turn.commits):
                return place
        return next((place for place, age in self._quotes if -_ROUNDING <= age <= _LONGEST_COMMAND), None)

    @cached_property
    def naming(self) -> int | None:
        """The turn that gave the subject earlier, to a commit or a pull request that was then squashed."""
        return next((place for place, age in self._quotes if self.edits and 0 < age <= LONGEST_WAIT), None)

    @cached_property
    def idle(self) -> float:
        """The seconds between the commit and the chat's nearest message."""
        times = (instant(message["at"]) for turn in self.turns for message in turn.messages)
        return min((abs(self.commit.time - time) for time in times), default=float("inf"))

    @property
    def rank(self) -> tuple[bool, bool, int, float]:
        return self.committing is None, self.naming is None, -len(self.new_files), self.idle

    def works_beside(self, committer: "_Part") -> bool:
        """Say whether its new edits were on a branch on which the other chat then worked."""
        theirs = {message.get("branch") for message in committer.turns[committer.committing or 0].messages}
        own = {message.get("branch") for place, _, _ in self.new_edits for message in self.turns[place].messages}
        return bool(own) and (None in own | theirs or not own.isdisjoint(theirs))

    def as_maker(self, path: str) -> Maker:
        """Say which turns had a part, and how that is known."""
        given = self.naming if self.committing is None else self.committing
        edits = self.new_edits or (self.edits if self.committing is None else [])
        edits = [edit for edit in edits if edit[1] == path] or edits
        places = sorted({place for place, _, _ in edits})
        count, files = len({file for _, file, _ in self.new_edits or self.edits}), len(self.commit.files)
        changed = f"changed {count} of the {files:,} files" if files > 1 else "changed the file"
        if given is not None:
            places = sorted({*places, given})
            if self.committing is not None:
                return Maker(self.turns, places, "certain", "it ran the commit")
            return Maker(self.turns, places, "likely", f"it wrote the commit's subject, and {changed}")
        if self.new_edits:
            return Maker(self.turns, places, "likely", f"it {changed}, and no commit came between")
        return Maker(self.turns, places[-1:], "possible", f"it had {changed}, but probably for an earlier commit")

    @cached_property
    def _quotes(self) -> list[tuple[int, float]]:
        """Each command that gave the commit's subject, the last first: its turn, and the seconds until the commit."""
        subject = without_request_number(self.commit.subject)
        whole = re.compile(rf"""(?m)(?:^|["']|-m ){re.escape(subject)}(?:$|["'])""")
        return [
            (place, self.commit.time - instant(run.call["at"]))
            for place, turn in enumerate(self.turns)
            for run in turn.runs
            if subject and subject in run.command and whole.search(run.command) and main_steps(run.command)
        ][::-1]
