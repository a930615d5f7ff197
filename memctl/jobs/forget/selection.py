"""What the user means to forget, before what was derived from it."""

from dataclasses import dataclass

from memctl.errors import MemctlError, UsageError
from memctl.jobs.forget.erasure import Files
from memctl.jobs.forget.matching import Needle
from memctl.jobs.forget.scrub import cited_ids
from memctl.jobs.lookup import one_id
from memctl.jobs.store import Store
from memctl.records.fold import State
from memctl.records.ids import looks_like_id
from memctl.workspace.layout import ARCHIVE, LEDGER, TRANSCRIPTS

_SHORTEST_ID = 7  # "face1" is more likely a word.


@dataclass(frozen=True)
class Selection:
    text: str = ""
    id: str | None = None
    conversation: str | None = None
    project: str | None = None

    @property
    def needle(self) -> Needle:
        return Needle(self.text)


def select(store: Store, state: State, what: str | None, conversation: str | None, project: str | None) -> Selection:
    if sum(map(bool, (what and Needle(what), conversation, project))) != 1:
        raise UsageError("Say one thing to forget.", fix="Give a text or an id, or --conversation, or --project.")
    if conversation and any(id.startswith(conversation) for id in state.erased):
        return Selection()  # Forgotten already. This may be the run with --purge.
    if conversation:
        return Selection(conversation=_conversation(store, conversation))
    if what and looks_like_id(what) and len(what) >= _SHORTEST_ID:
        ids = [id for id in [*store.index.resolve(what), *state.facts, *state.erased] if id.startswith(what)]
        if ids:
            return Selection(id=one_id(what, ids))
    return Selection(text=what or "", project=project)


def chosen_ids(selection: Selection, files: Files) -> set[str]:
    """A fact or an entry takes the words that it came from with it, or they would still be found and dreamed."""
    needle, chosen = selection.needle, {selection.id} if selection.id else set()

    project = (selection.project or "").casefold()

    def is_chosen(record: dict[str, str]) -> bool:
        in_project = project and record.get("project", "").casefold() == project
        in_conversation = selection.conversation and record.get("conversation") == selection.conversation
        return bool(in_project or in_conversation) or needle.is_in_record(record)

    chosen |= {message["id"] for message in files.records(TRANSCRIPTS) if is_chosen(message)}
    for entry in files.records(ARCHIVE):
        if entry["id"] == selection.id and entry["method"] != "digest":
            chosen.update(entry["sources"])
        if is_chosen(entry):
            chosen.add(entry["id"])
            chosen.update(cited_ids({"facts": [fact for fact in entry.get("facts", []) if needle.is_in(fact["text"])]}))
    events = list(files.records(LEDGER))
    chosen |= {event["target"] for event in events if event["op"] == "add" and is_chosen(event)}
    said = (event for event in events if event["op"] in ("add", "use") and event["target"] in chosen)
    return chosen | {id for event in said for id in cited_ids(event)}


def _conversation(store: Store, wanted: str) -> str:
    """By its own id, or by that of any of its messages."""
    if wanted.startswith("m"):
        message = one_id(wanted, store.index.resolve(wanted))
        return str(store.index.records([message])[message]["conversation"])
    names = {name.rpartition("/")[2].partition("-")[0] for name in store.workspace.files(TRANSCRIPTS)}
    if not looks_like_id(wanted):
        raise MemctlError(f"{wanted!r} is not an id.", fix="Give the id of any message in the conversation.")
    return one_id(wanted, names)
