"""The review's answers, checked against the files as they are at commit time. Each lands, waits or is logged."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import cast

from memctl.base.text import normalise, one_line
from memctl.dreaming.batch import Batch
from memctl.dreaming.known_facts import Duplicate, KnownFacts
from memctl.dreaming.review import Review, Verdict
from memctl.dreaming.skills import write_skill
from memctl.evidence.doubts import SourceText
from memctl.evidence.extract import Refused, as_fact, as_line, refusal
from memctl.evidence.fact_rules import (
    Finding,
    Outdated,
    check_correction,
    rests_on_same_words,
)
from memctl.evidence.restatement import is_restatement
from memctl.evidence.sources import Trust
from memctl.index.scope import Scope
from memctl.language.triggers import WHEN, split_triggers, with_triggers
from memctl.records.events import Event, FactDetails
from memctl.records.facts import EVERGREEN_IMPORTANCE, MEMORY, SOUL, USER, Fact, is_evictable
from memctl.records.ids import fact_id, new_change_id, short
from memctl.workspace import markdown
from memctl.workspace.change import Change
from memctl.workspace.layout import Workspace
from memctl.workspace.snapshot import Snapshot

_FILES = {"MEMORY.md": MEMORY, MEMORY: MEMORY, USER: USER, SOUL: SOUL}
_ALWAYS_ALLOWED_LOSSES = 3
_SECTION_NAME = re.compile(r"[^\W_][\w'’.-]{0,24}(?:,? (?:& )?[\w'’.-]{1,25}){0,3}")


@dataclass
class Losses:
    """How many lines of each file a model has removed in this run, and how many more it has asked to."""

    removed: Counter[str] = field(default_factory=Counter)
    held: Counter[str] = field(default_factory=Counter)
    hold: str = field(default_factory=new_change_id)  # Names all that the run leaves for the user to decide.


class Editor:
    """Applies one review to one change."""

    def __init__(self, batch: Batch, scope: Scope, snapshot: Snapshot, change: Change, losses: Losses) -> None:
        self._scope = scope
        self._batch, self._snapshot, self._change, self._losses = batch, snapshot, change, losses
        self._state, self._known = change.state, KnownFacts(change.state)
        self._lines_before = Counter(fact.file for fact in self._state.lines("live"))
        self._files = batch.beside_chats(self._state)
        self._removals: dict[str, Event] = {}
        self._waiting = {tuple(event["target"] for event in hold["held"]) for hold in self._state.waiting()}
        self._in_skills: list[Finding] = []
        self._not_in_skills: list[Finding] = []
        self.rejected: list[Finding] = []
        self._dismissed: list[Finding] = []  # Statements that the review rejected, or found in another line.

    def apply(self, review: Review, workspace: Workspace) -> list[Finding]:
        """Make the review's edits. Return the explicit statements that it has not dealt with, which are to stay."""
        self._count_repeats()
        self._write_skills(review, workspace)
        unanswered = [Verdict.of_silence(one) for one in review.unanswered if one not in self._batch.statements]
        for verdict in [*review.verdicts, *unanswered]:
            edit = verdict.edit
            try:
                if (file := _FILES.get(edit.file)) is None:
                    raise Refused("only MEMORY.md, USER.md and SOUL.md can be edited")
                self._apply(verdict, file)
            except Refused as reason:
                line = self._state.facts.get(verdict.line or "")
                subject = edit.text or (verdict.finding or line or edit).text
                self._refuse(f"{edit.op} in {edit.file}: {subject}", reason)
        self._remove_within_cap()
        return self._retire_provisional_lines()

    def _apply(self, verdict: Verdict, file: str) -> None:
        match verdict.edit.op:
            case "add":
                self._add(verdict, verdict.finding.file_for(file) if verdict.finding else file)
            case "replace":
                self._replace_line(verdict, file)
            case "remove":
                self._remove(verdict)
            case "known":
                self._count_as_known(verdict)
            case "reject":
                self._reject(verdict)

    def _refuse(self, proposal: str, why: Refused) -> None:
        self._change.refuse(*refusal(proposal, why), list(self._batch.sources))

    def _hold(self, reason: str, *events: Event) -> None:
        """Leave events for the user to decide, unless the same are waiting already."""
        if (targets := tuple(event["target"] for event in events)) not in self._waiting:
            self._waiting.add(targets)
            self._change.hold(list(events), reason=reason, group=self._losses.hold)

    def _write_skills(self, review: Review, workspace: Workspace) -> None:
        for verdict in review.skills:
            named = [verdict.finding] if verdict.finding else []
            try:
                write_skill(verdict, self._batch, self._scope, workspace, self._change)
                self._in_skills += named
            except Refused as why:
                self._not_in_skills += named
                self._refuse(f"skill {verdict.skill.name}: {verdict.skill.description}", why)

    def _count_repeats(self) -> None:
        for finding in self._batch.findings:
            if known := self._known.find_duplicate(finding.text, finding.project):
                self._count_uses(known, finding, finding.project)

    def _count_uses(self, fact: Fact, finding: Finding, project: str | None) -> None:
        """Count each chat that says a fact again as a use, unless it was only the assistant reciting it from a pack."""
        known = {item["id"] for item in (*fact.evidence, *fact.repeats)}
        for one in (finding, *finding.repeats):
            if one.source_message["id"] not in known and one.trust != Trust.HEARSAY:
                self._change.use(fact.id, "said", "model", said=one.said, project=project, evidence=one.evidence)

    def _count_as_known(self, verdict: Verdict) -> None:
        if not (finding := verdict.finding) or finding in self._in_skills:
            self._dismissed += [finding] if finding else []
            return
        line = self._state.facts.get(verdict.line or "")
        is_elsewhere = line and line.project and finding.project not in (None, line.project)
        if finding in self._batch.statements:
            is_in_skill = any(rests_on_same_words(finding.text, finding.evidence, one) for one in self._in_skills)
            self._dismissed += [finding] if (line and not is_elsewhere) or is_in_skill else []
        elif line and not is_elsewhere:
            if line is not self._known.find_duplicate(finding.text, finding.project):
                self._count_uses(line, finding, line.project)
        elif is_elsewhere or finding in self._not_in_skills:
            self._add(verdict, MEMORY)

    def _reject(self, verdict: Verdict) -> None:
        if not (finding := verdict.finding):
            return
        if finding in self._batch.statements:
            self._dismissed.append(finding)
        else:
            for one in (finding, *finding.repeats):
                self._change.reject(one.entry, [one.text])
            self.rejected.append(finding)
        self._refuse(finding.text, Refused(f"the review rejected it: {verdict.edit.reason or 'no reason given'}"))

    def _add(self, verdict: Verdict, file: str) -> None:
        finding = self._finding(verdict).admitted_to(file)
        try:
            self._known.check_new(finding)
        except Duplicate:
            if verdict.finding in self._batch.statements:  # Then the line that says the same takes its place.
                return
            raise
        project = finding.project if file == MEMORY else None
        addition = addition_of(self._change, finding, file, project or self._section(verdict, file), project)
        if doubt := self._doubt(finding, file, verdict):
            self._hold(doubt, addition)
        else:
            self._land(addition, verdict)

    def _land(self, addition: Event, verdict: Verdict) -> None:
        self._change.apply(addition)
        if verdict.finding:
            self._dismissed.append(verdict.finding)
            fact = self._state.facts[addition["target"]]
            self._count_uses(fact, verdict.finding, fact.project)

    def _replace_line(self, verdict: Verdict, file: str) -> None:
        finding = self._finding(verdict)
        try:
            old = self._line(verdict)
        except Refused as why:
            self._add(replace(verdict, objection=f"it is meant to correct a line, but {why}"), file)
            return
        self._replace(old, finding, verdict)

    def _replace(self, old: Fact, finding: Finding, verdict: Verdict) -> None:
        objection = _objection(old, finding) or self._doubt(finding, old.file, verdict)
        try:
            finding = finding.admitted_to(old.file)
        except Refused as why:
            objection = objection or str(why)
        known = self._known.find_duplicate(finding.text, finding.project)
        if known is old and split_triggers(old.head)[1] == split_triggers(finding.text)[1]:
            raise Refused("it duplicates the line that it replaces")
        known = None if known is old else known
        start: Event = {"op": "restore", "target": known.id} if known else self._successor(old, finding)
        ending = _ending(old, finding) | {"successor": start["target"]}
        starts = [] if known and known.status == "live" else [start]
        if objection:
            self._refuse(f"correction of {short(old.id)}: {finding.text}", Refused(objection))
            self._hold(objection, *starts, ending)
            return
        for event in starts:
            self._land(event, verdict)
            # A rule that had to be changed or made fuller has come up again.
            self._change.use(event["target"], "said", "model", said=finding.said, project=old.project)
        if reason := _reason_to_ask(old):
            self._hold(reason, ending)
        elif known or not _overlap(old, finding):  # Nothing takes the line's place, so this counts as a removal.
            self._end(old, ending)
        else:
            self._change.apply(ending)

    def _successor(self, old: Fact, finding: Finding) -> Event:
        self._known.check_new(finding, replacing=old)
        nested = old.text.removeprefix(old.head)
        kept = replace(finding, text=finding.text + nested, importance=max(finding.importance, old.importance))
        return addition_of(self._change, kept, old.file, old.section, old.project, {"protected": bool(nested)})

    def _end(self, old: Fact, ending: Event) -> None:
        if old.head == old.text:
            self._removals[old.id] = ending
        else:
            self._hold("your notes under the line would go too", ending)

    def _remove(self, verdict: Verdict) -> None:
        old = self._line(verdict)
        if verdict.finding in self._not_in_skills:
            raise Refused("the skill that was to take its place was refused")
        if verdict.finding in self._in_skills and old.importance < EVERGREEN_IMPORTANCE:
            if not old.pinned and not old.protected:
                self._removals[old.id] = {"op": "evict", "target": old.id, "reason": "a skill took its place"}
            return
        if not (finding := verdict.finding):
            if not is_evictable(old):
                raise Refused("the line is pinned" if old.pinned else "it is never evicted, and no fact ends it")
            self._removals[old.id] = {"op": "evict", "target": old.id, "reason": "the model found it stale"}
            return
        if any(is_restatement(old.text, item["quote"]) for item in finding.evidence):
            raise Refused("its quote does not speak against that line")
        if reason := _objection(old, finding) or _reason_to_ask(old):
            self._hold(reason, _ending(old, finding))
        else:
            self._end(old, _ending(old, finding))

    def _remove_within_cap(self) -> None:
        for file, lines in self._lines_before.items():
            removals = [event for id, event in self._removals.items() if self._state.facts[id].file == file]
            earlier = self._losses.removed[file]
            if earlier + self._losses.held[file] + len(removals) > max(_ALWAYS_ALLOWED_LOSSES, (lines + earlier) / 4):
                self._losses.held[file] += len(removals)
                for event in removals:
                    self._hold("one run would remove more than a quarter of the file", event)
                continue
            self._losses.removed[file] += len(removals)
            for event in removals:
                self._change.apply(event)

    def _retire_provisional_lines(self) -> list[Finding]:
        """Evict the lines kept with no model that this review has dealt with. Return the other statements."""
        staying = []
        for statement in self._batch.statements:
            related = [fact for fact in self._known.from_same_messages(statement) if fact.status == "live"]
            covering = [fact.text for fact in related if not fact.provisional]
            is_replaced = self._known.find_duplicate(statement.text, statement.project) or (
                covering and SourceText("\n".join(covering)).share_of(statement.quotes) >= 1 / 2
            )
            if not is_replaced and statement not in self._dismissed:
                staying.append(statement)
                continue
            for fact in related:
                if fact.provisional and not fact.pinned and fact.evidence == statement.evidence:
                    self._change.evict(fact.id, reason="a model has now read its conversation")
        return staying

    def _finding(self, verdict: Verdict) -> Finding:
        """The fact that an edit proposes, in the edit's wording if it has one."""
        edit, finding = verdict.edit, verdict.finding
        if not finding:
            raise Refused("it names no fact")
        if edit.text and finding.trust > Trust.TOOL:  # A pitfall's words have been checked against its two calls.
            said, triggers = split_triggers(as_fact(edit.text, finding.source_message))
            when = (triggers or split_triggers(finding.text)[1]).get(WHEN, [])
            finding = replace(finding, text=with_triggers(said, when, []))
        return replace(finding, is_unapproved=edit.from_user is False)

    def _doubt(self, finding: Finding, file: str, verdict: Verdict) -> str | None:
        if doubt := verdict.objection or self._batch.doubt(finding, self._files):
            return doubt
        words = self._batch.words(finding)
        if finding.is_for_every_pack(file) and words.repeats_tool_output(finding.text, finding.source_message):
            return "it would go into every pack, and its words came from a tool's output"
        return None

    def _line(self, verdict: Verdict) -> Fact:
        if not verdict.line:
            raise Refused("it names no line")
        if (fact := self._state.facts.get(verdict.line)) and fact.status == "live":
            return fact
        raise Refused("that line has left its file since")

    def _section(self, verdict: Verdict, file: str) -> str:
        """A heading is not checked against evidence, so a new one may be no more than a name."""
        name = one_line(verdict.edit.section or "").strip("# ")
        outline = markdown.parse(self._snapshot.documents[file])
        if known := markdown.sections_named(outline, name):
            return as_line(known[0]) if len(known) == 1 and known[0] else ""
        is_title = any(normalise(heading.text) == normalise(name) for heading in outline.headings)
        return as_line(name) if _SECTION_NAME.fullmatch(name) and not is_title else ""


def add_line(
    change: Change, finding: Finding, file: str, section: str, project: str | None, extra: FactDetails | None = None
) -> Fact:
    """Put a finding into a file."""
    event = addition_of(change, finding, file, section, project, extra)
    change.apply(event)
    return change.state.facts[event["target"]]


def addition_of(
    change: Change, finding: Finding, file: str, section: str, project: str | None, extra: FactDetails | None = None
) -> Event:
    """Prepare the event that would put a finding into a file."""
    text = change.state.line_for_project(file, finding.text, project)
    id = fact_id(file, text)
    placed: FactDetails = {"section": section, "project": project, "again": id in change.state.erased}
    given = {key: value for key, value in (placed | finding.details() | (extra or {})).items() if value}
    return cast(Event, {"op": "add", "target": id, "file": file, "text": text} | given)


def _ending(old: Fact, finding: Finding) -> Event:
    return {"op": "supersede", "target": old.id, "said": finding.said, "evidence": finding.evidence}


def _objection(old: Fact, finding: Finding) -> str | None:
    """Say why only the user can let the finding end that line. Old news is not worth asking about, so that raises."""
    try:
        check_correction(old, finding)
    except Outdated:
        raise
    except Refused as why:
        return str(why)
    return None


def _reason_to_ask(old: Fact) -> str | None:
    """Say why a line's removal waits for the user, though what replaces it lands."""
    return f"the line has importance {old.importance}" if old.importance >= EVERGREEN_IMPORTANCE else None


def _overlap(old: Fact, finding: Finding) -> float:
    """The share of a line's words that its correction has too, the speaker's name and numbers aside."""
    wording = re.sub(
        r"\d+", " ", split_triggers(old.head)[0].replace(finding.source_message.get("name") or "User:", " ")
    )
    return SourceText(f"{finding.text}\n{finding.quotes}").share_of(wording)
