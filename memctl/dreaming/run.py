"""One run of dream: a series of changes, each whole, with the lock never held during a call."""

from collections import deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain

from memctl.base.text import plural
from memctl.dreaming import dream_queue, merge_lines
from memctl.dreaming.batch import Batch
from memctl.dreaming.edits import Editor, Losses
from memctl.dreaming.prompt import ShownMemory
from memctl.dreaming.report import empty_report, note_change, note_holds
from memctl.dreaming.review import Review, Reviewer, TooWeak
from memctl.dreaming.statements import explicit_findings, keep_statements
from memctl.evidence.background import background, scope_of
from memctl.evidence.doubts import SourceText
from memctl.evidence.extract import Extracted, extract_all, share_calls
from memctl.evidence.fact_rules import Finding
from memctl.evidence.gone_files import files_gone_from
from memctl.evidence.proposals import ProposedMerge
from memctl.evidence.sources import sources_of
from memctl.index import EntryHead
from memctl.index.scope import Scope
from memctl.ingest.entries import outcome_entry
from memctl.language.triggers import split_triggers
from memctl.llm import CapReached, Model, ModelError, Outage
from memctl.records.facts import has_expired, has_faded
from memctl.records.fold import WHOLE_ENTRY, State
from memctl.records.times import instant, stamp
from memctl.records.types import Entry, Message
from memctl.store import Store
from memctl.workspace.activity import take_notes
from memctl.workspace.change import Change
from memctl.workspace.memory_budget import bring_back
from memctl.workspace.skills import read_skills
from memctl.workspace.snapshot import Snapshot
from memctl.workspace.templates import own_template

_MOST_FINDINGS = 40  # More edits than this would overrun a reply.
_MOST_FAILURES_IN_A_ROW = 10
_ENTRIES_PER_CHANGE = 500
_SHARE_OF_A_RETELLING = 0.6


class Dream:
    """The steps of a dream, and the report that they add to."""

    def __init__(self, store: Store) -> None:
        self.store, self.settings, self.report = store, store.workspace.settings, empty_report()
        self.state = State()
        self._foreign: list[Entry] = []
        self._losses = Losses()
        self._extracted: dict[str, Extracted] = {}
        self._failed: list[str] = []
        self._unread: dict[str, Extracted] = {}  # Entries for which the model gave no quote that could be found.
        self._has_answered = False

    def write(self, plan: Callable[[Snapshot, Change], None]) -> Change:
        """Make one change, and add it to the report."""

        def dreaming(snapshot: Snapshot, change: Change) -> None:
            change.by, self._foreign = "model", snapshot.foreign
            plan(snapshot, change)
            change.summary = f"{change.at:%Y-%m-%d %H:%M}, {plural(_edit_count(change), 'change')}"

        change = self.store.write("dream", dreaming).change
        self.state = change.state
        note_change(self.report, change)
        return change

    def heads(self) -> list[EntryHead]:
        """List every entry, oldest first."""
        return dream_queue.heads_of(self.store, self._foreign)

    def update_usage(self) -> None:
        """Fold in what readers have noted, bring back what is being used, and end what is over or has faded."""

        def plan(snapshot: Snapshot, change: Change) -> None:
            notes = [] if self.store.dry_run else take_notes(self.store.workspace)
            latest_matches = {note.fact: note for note in notes if note.how == "matched"}
            for note in [*latest_matches.values(), *(note for note in notes if note.how == "shown")]:
                if note.fact in change.state.facts:
                    change.use(note.fact, note.how, "agent", said=note.at)
            bring_back(change)
            _end_earlier_corrections(change)
            _end_expired(change)
            for fact in change.state.lines("live"):
                if has_faded(fact, change.at.date()):
                    change.evict(fact.id, "agent", reason="it faded, unused")

        self.write(plan)

    def dream_without_model(self) -> None:
        """Keep the explicit statements of the pending entries, as provisional lines."""
        heads = dream_queue.pending(self.heads(), self.state)
        unread = [head.id for head in heads if head.id not in self.state.skimmed and head.method != "foreign"]
        for start in range(0, len(unread), _ENTRIES_PER_CHANGE):
            self.store.progress("Reading entries", start, len(unread))
            entries = unread[start : start + _ENTRIES_PER_CHANGE]
            self.write(partial(_keep_explicit, entries, explicit_findings(self.store.index, entries)))

    def evict_to_budget(self, model: Model | None) -> None:
        """If MEMORY.md is nearly full, let the model merge lines, and evict the weakest."""
        if not merge_lines.is_nearly_full(self.state, self.settings):
            return
        merges: list[ProposedMerge] = []
        try:
            merges = merge_lines.propose_merges(model, self.state, self.store.now().date()) if model else []
        except CapReached:
            pass
        except ModelError as error:
            self._complain(f"{error} No lines were merged before evicting.")
        self.write(lambda _, change: merge_lines.evict_to_budget(merges, change, self.settings))

    def dream(self, model: Model) -> None:
        """Extract and review the pending entries' facts. What the model fails at is read as if there were none."""
        heads = dream_queue.pending(self.heads(), self.state)
        waiting = deque(dream_queue.batches(heads, self.state, self.store.now(), self.settings.dream_batch))
        try:
            self._work_through(model, waiting, len(heads))
        except CapReached as cap:
            self.report["stopped"] = f"{cap} {cap.fix}"
        except ModelError as error:
            if isinstance(error, TooWeak):  # A better model is to read these chats afresh.
                self._extracted, self._failed = {}, []
                self.write(partial(_distrust, [head.id for head in heads if head.has_facts]))
            self._complain(error.with_fix)
        if self._unread:
            verdict = "" if self._has_answered else " is too weak to be left alone: it"
            self._complain(
                f"{model.name}{verdict} gave no quote that is in the chat for {plural(len(self._unread), 'entry')}, "
                "which dream will read again. If this keeps happening, use a stronger model."
            )
        self.write(self._save_progress)
        if self.report["problems"]:
            self.dream_without_model()
        note_holds(self.report, self.state, self._losses.hold)

    def _work_through(self, model: Model, waiting: deque[list[str]], total: int) -> None:
        reviewer, failures_in_a_row = Reviewer(model), 0
        while waiting:
            self.store.progress("Dreaming", self.report["dreamed"], total)
            entries, calls, dreamed = waiting.popleft(), model.spent["calls"], self.report["dreamed"]
            try:
                if rest := self._dream_batch(model, reviewer, entries):
                    waiting.appendleft(rest)
            except (CapReached, TooWeak):
                raise
            except ModelError as error:
                failures_in_a_row += 1
                self._split(model, entries, error, waiting, failures_in_a_row)
                continue
            if self.report["dreamed"] == dreamed:
                if (failures_in_a_row := failures_in_a_row + 1) > _MOST_FAILURES_IN_A_ROW:
                    return
            elif model.spent["calls"] > calls:
                failures_in_a_row, self._has_answered = 0, True
            self.evict_to_budget(model)

    def _split(
        self, model: Model, entries: list[str], error: ModelError, waiting: deque[list[str]], streak: int
    ) -> None:
        """Narrow a failure down to the entry that causes it, or raise if the model itself is at fault."""
        if streak > _MOST_FAILURES_IN_A_ROW:
            raise error
        if isinstance(error, Outage):
            try:
                model.check()
            except ModelError:
                raise error from None
        if len(entries) > 1:
            waiting.extendleft([entries[len(entries) // 2 :], entries[: len(entries) // 2]])
        else:
            self._failed += entries
            self._complain(error.with_fix)
        if streak == _MOST_FAILURES_IN_A_ROW and waiting:  # Before giving up, try far from what keeps failing.
            *others, last = waiting.pop()
            waiting.extend([others] if others else [])
            waiting.appendleft([last])

    def _dream_batch(self, model: Model, reviewer: Reviewer, entry_ids: list[str]) -> list[str]:
        """Dream as many of the entries as one reply can cover, and return the rest."""
        found = {entry["id"]: entry for entry in self._foreign}
        found |= self.store.index.entries(entry_ids)
        entries = [found[id] for id in entry_ids if id in found]
        sources = {entry["id"]: sources_of(self.store.index, entry) for entry in entries}
        self._extract(model, {e["id"]: sources[e["id"]] for e in entries if not self._has_sound_facts(e)})
        entries = [entry for entry in entries if entry["id"] not in self._unread]
        batch, rest = Batch(), []
        for number, entry in enumerate(entries):
            findings = self._findings(entry, sources[entry["id"]])
            statements = self._statements(entry, batch)
            size = len(batch.findings) + len(batch.statements)
            if size and size + len(findings) + len(statements) > _MOST_FINDINGS:
                rest = [entry["id"] for entry in entries[number:]]
                break
            batch.sources[entry["id"]] = sources[entry["id"]]
            for finding in findings:
                batch.add(finding)
            batch.statements += statements
        state = self.state = self.store.snapshot().state
        scope = scope_of(self.store, batch.messages[0].get("project") if batch.messages else None)
        skills, today = read_skills(self.store.workspace), self.store.now().date()
        gone = files_gone_from(self.store, (fact for fact in state.lines("live") if scope.shows(fact.project)))
        memory = ShownMemory(state, skills, scope, today, self.settings.line_ages, gone)
        review = reviewer.review(batch, memory, batch.beside_chats(state))
        self.write(partial(self._apply, batch, scope, review, set(state.erased)))
        return rest

    def _has_sound_facts(self, entry: Entry) -> bool:
        return "facts" in entry and ("outcome" in entry or entry["id"] not in self.state.rejected)

    def _extract(self, model: Model, chats: dict[str, list[Message]]) -> None:
        """Phase 1, for those of these entries that no model has read. It reads their original messages."""
        read = self.state.extracted.keys() | self._extracted.keys() | self._unread.keys()
        unread = {id: messages for id, messages in chats.items() if id not in read and messages}
        # One chunk's facts may fill several entries. It is read once, for the first.
        entries = {(messages[0]["id"], len(messages)): id for id, messages in reversed(unread.items())}
        for chunks in share_calls((unread[id] for id in unread if id in entries.values()), model):
            known = background(self.store, self.state, list(chain(*chunks)), model.room)
            for chunk, found in zip(chunks, extract_all(model, chunks, known), strict=True):
                (self._extracted if found.is_read else self._unread)[entries[chunk[0]["id"], len(chunk)]] = found

    def _findings(self, entry: Entry, sources: list[Message]) -> list[Finding]:
        id = entry["id"]
        extracted = self.state.extracted.get(id, self._extracted.get(id, Extracted()).claims)
        claims = entry["facts"] if self._has_sound_facts(entry) else extracted
        known = {message["id"] for message in sources}
        return [Finding.of(claim, id, sources) for claim in claims if known >= {e["id"] for e in claim["evidence"]}]

    def _statements(self, entry: Entry, batch: Batch) -> list[Finding]:
        """The entry's provisional lines or, if no dream has kept any yet, the statements that would become those."""
        if "outcome" in entry:  # Its messages have entries of their own.
            return []
        if entry["id"] in self.state.skimmed:
            sources = sources_of(self.store.index, entry)
            known = {message["id"] for message in sources}
            lines = (fact for fact in self.state.lines("live") if fact.provisional and not fact.pinned)
            own = (fact for fact in lines if fact.evidence and known >= {item["id"] for item in fact.evidence})
            found = [Finding.of_line(fact, entry["id"], sources) for fact in own]
        # A prompt of the user's own may leave things out on purpose, which a rule must not then put in.
        elif entry["method"] != "foreign" and not own_template("extract.md"):
            found = explicit_findings(self.store.index, [entry["id"]])
        else:
            return []
        seen = [(one.text, one.evidence) for one in batch.statements]  # One chat's facts may fill several entries.
        return [one for one in found if (one.text, one.evidence) not in seen]

    def _apply(
        self, batch: Batch, scope: Scope, review: Review, erased: set[str], snapshot: Snapshot, change: Change
    ) -> None:
        read = {*batch.sources, *(message["id"] for message in batch.messages)}
        if not batch.sources or change.state.erased.keys() - erased or read & change.state.erased.keys():
            return  # The reply may repeat what was forgotten while the model was thinking. The entries stay pending.
        editor = Editor(batch, scope, snapshot, change, self._losses)
        staying = editor.apply(review, self.store.workspace)
        for entry in batch.sources:
            found = self._extracted.pop(entry, Extracted())
            self._record_outcome(found, change)
            for text, reason in found.refusals:
                change.refuse(text, reason, [entry])
        _reject_outcomes([*change.entries, *self.store.index.entries(batch.sources).values()], editor.rejected, change)
        change.by = "agent"
        keep_statements([one for one in staying if one.entry not in change.state.skimmed], change)
        change.by = "model"
        _end_expired(change)
        bring_back(change)
        change.mark_entries("dreamed", list(batch.sources))

    def _record_outcome(self, found: Extracted, change: Change) -> None:
        if not found.outcome:
            return
        entry = outcome_entry(found.outcome)
        if change.state.erased.keys().isdisjoint(entry["sources"]) and not self.store.index.known([entry["id"]]):
            change.entries.append(entry)
            change.mark_entries("dreamed", [entry["id"]])

    def _save_progress(self, snapshot: Snapshot, change: Change) -> None:
        """Keep the first phase's results, or a cap smaller than a batch would have each run pay for them again."""
        for entry, found in self._extracted.items():
            if entry not in change.state.erased:
                change.save_extracted(entry, found.claims)
                self._record_outcome(found, change)
        for entry, found in self._unread.items():
            for text, reason in found.refusals if entry not in change.state.erased else []:
                change.refuse(text, reason, [entry])
        if self._has_answered and (failed := [*self._failed, *self._unread]):
            change.mark_entries("fail", failed)

    def _complain(self, problem: str) -> None:
        if problem not in self.report["problems"]:
            self.report["problems"].append(problem)


def _distrust(entries: list[str], snapshot: Snapshot, change: Change) -> None:
    """Keep out of packs the pending entries that a model too weak to review may have written."""
    for entry in entries:
        if entry not in change.state.dreamed and entry not in change.state.rejected:
            change.reject(entry, [WHOLE_ENTRY])


def _reject_outcomes(entries: list[Entry], rejected: list[Finding], change: Change) -> None:
    """Reject each outcome that says what a rejected fact of its chat says."""
    for entry in (entry for entry in entries if "outcome" in entry):
        told = SourceText(entry["content"])
        own = (one for one in rejected if one.source_message["id"] in entry["sources"])
        if any(told.share_of(split_triggers(one.text)[0]) >= _SHARE_OF_A_RETELLING for one in own):
            change.reject(entry["id"], [WHOLE_ENTRY])


def _keep_explicit(entries: list[str], findings: list[Finding], snapshot: Snapshot, change: Change) -> None:
    change.by = "agent"
    keep_statements(findings, change)
    change.mark_entries("skimmed", entries)


def _end_expired(change: Change) -> None:
    for fact in change.state.lines("live", "evicted"):
        if fact.until and has_expired(fact, change.at.date()):
            end = stamp(datetime.combine(date.fromisoformat(fact.until) + timedelta(days=1), time()).astimezone())
            reason = f"it held until {fact.until}"
            change.apply({"op": "supersede", "target": fact.id, "by": "agent", "said": end, "reason": reason})


def _end_earlier_corrections(change: Change) -> None:
    """Keep only the later statement where two machines corrected one fact differently."""
    facts = change.state.facts
    for old in change.state.lines("superseded"):
        versions = [facts[id] for id in (old.successor, *old.rival_successors) if id and id in facts]
        *earlier, latest = sorted(versions, key=lambda fact: (instant(fact.said), fact.id)) or [old]
        for fact in earlier:
            if fact is not latest and fact.status == latest.status == "live" and not (fact.pinned or fact.protected):
                change.supersede(fact.id, "agent", said=latest.said, successor=latest.id, evidence=latest.evidence)


def _edit_count(change: Change) -> int:
    """A correction is one change, though it adds a line and ends one."""
    added = {fact.id for fact in change.added()}
    return len(added) + sum(fact.successor not in added for fact in change.removed())
