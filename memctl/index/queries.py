"""The index as the jobs see it: records by id, by conversation and by what is still to be done with them."""

from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple, TypedDict, TypeVar, cast

from memctl.index.corrections import as_shown, in_its_project, read_corrections
from memctl.index.database import Database
from memctl.index.freshness import Moved, record_at
from memctl.index.reading import IndexReader
from memctl.index.schema import CHAT, LISTED, column, listed, project_names
from memctl.records.types import Amendment, Entry, Message, Method
from memctl.workspace.jsonl import Damage, Record
from memctl.workspace.layout import Workspace

T = TypeVar("T")

_STORED = "records r join files f on f.n = r.file and r.live"
_IN_CONVERSATION = f"r.thread = (select n from threads where name = ? and kind = '{CHAT}')"


class EntryHead(NamedTuple):
    """An entry, without its text."""

    id: str
    at: str
    method: Method
    project: str | None
    period: str | None
    has_facts: bool  # It has a `facts` key, even an empty one: a model has read its sources.
    empty: bool
    source_tokens: int  # Of its own content, if it has no sources.
    chat: str | None = None  # The conversation of its sources.


class Counts(TypedDict):
    """How many records there are."""

    messages: int
    conversations: int
    entries: int


class ProjectActivity(NamedTuple):
    """How much has been said in one project, and when."""

    project: str | None
    chats: int
    last: str  # The time of its latest message.
    days: dict[str, int]  # Its messages on each local day.


class Index:
    """The index of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._database = Database(workspace)

    @classmethod
    def open(cls, workspace: Workspace) -> "Index":
        """Open the index and refresh it, unless another process is in the middle of a long refresh."""
        index = cls(workspace)
        index._database.update(wait=False)
        return index

    @staticmethod
    def discard(workspace: Workspace) -> None:
        """Delete the index's files. An open index starts a new one at its next `refresh`."""
        Database(workspace).discard()

    def refresh(self, *, rescan: bool = False) -> None:
        """Catch up with the workspace. `rescan` also finds record files that changed without a commit."""
        self._database.update(wait=True, force=rescan)

    @property
    def embedding_model(self) -> str:
        """The name of the embedding model, which is empty unless semantic search is on."""
        return self._database.embedding_model

    def close(self) -> None:
        """Close the database."""
        self._database.close()

    def read(self, query: Callable[[IndexReader], T]) -> T:
        """Run a function on one unchanging view of the index. It runs again if the index has to be rebuilt."""
        return self._database.read(lambda db: query(IndexReader(db)))

    def check(self) -> str:
        """Have SQLite check the file. The verdict is "ok", or the first fault."""
        return str(self._column("pragma quick_check(1)")[0])

    def damage(self) -> list[Damage]:
        """List the bad lines in the transcripts and the archive, as of the last refresh."""
        return [
            Damage(*row) for row in self._rows("select name, line from damage join files on n = file order by 1, 2")
        ]

    def known(self, ids: Iterable[str]) -> set[str]:
        """Pick out the ids of the messages and entries that are stored or erased."""
        stored = f"select id from records where id in {LISTED} and file"
        wanted = listed(ids)
        return set(self._column(f"{stored} union all select id from tombstones where id in {LISTED}", wanted, wanted))

    def erased(self, ids: Iterable[str]) -> set[str]:
        """Pick out the ids that have a tombstone."""
        return set(self._column(f"select id from tombstones where id in {LISTED}", listed(ids)))

    def stored_by_id(self, ids: Iterable[str]) -> dict[str, Message]:
        """Read the messages among these ids, as they are stored. An id that is unknown or erased is left out."""
        found = self._load(f"r.id in {LISTED} and r.speaker not null", listed(ids))
        return {message["id"]: cast(Message, message) for message in found}

    def resolve(self, prefix: str) -> list[str]:
        """Find the messages, entries, facts, notes and skills whose ids start with a prefix."""
        return self._column(
            """select id from records where id between ?1 and ?2 and live and file
            union select id from document_rows where id between ?1 and ?2 order by 1""",
            prefix,
            prefix + "\U0010ffff",
        )

    def resolve_conversation(self, prefix: str) -> list[str]:
        """Find the conversations whose ids start with a prefix."""
        query = "select name from threads where name between ? and ? and kind = ? and latest not null order by 1"
        return self._column(query, prefix, prefix + "\U0010ffff", CHAT)

    def messages(self, ids: Iterable[str]) -> dict[str, Message]:
        """Read messages as they are shown: the newest version under the first one's id, amended, and none replaced."""
        rows = self._rows(
            f"select id, coalesce(whole_of, id) from records where id in {LISTED} and speaker", listed(ids)
        )
        wanted = listed({id for row in rows for id in row})
        found = {one["id"]: one for one in self._shown(f"(r.id in {LISTED} or r.whole_of in {LISTED})", wanted, wanted)}
        return {id: message for id, first in rows if (message := found.get(first) or found.get(id))}

    def entries(self, ids: Iterable[str]) -> dict[str, Entry]:
        """Read the entries among these ids."""
        found = self._load(f"r.id in {LISTED} and r.speaker is null", listed(ids))
        amended = self.amendments(entry["id"] for entry in found)
        return {entry["id"]: cast(Entry, in_its_project(entry, amended)) for entry in found}

    def conversation(self, conversation: str) -> list[Message]:
        """Read a conversation's messages as they are shown, in order."""
        return self._shown(_IN_CONVERSATION, conversation)

    def last_messages(self, conversations: Iterable[str]) -> list[Message]:
        """Read the message that was stored last in each of these conversations."""
        last = f"select (select max(n) from records where thread = t.n and shown) from threads t where name in {LISTED}"
        return cast(list[Message], self._load(f"r.n in ({last})", listed(conversations)))

    def stored_messages(self, conversation: str) -> list[Message]:
        """Read a conversation's records as they are stored: every version, and with no amendment."""
        return cast(list[Message], self._load(_IN_CONVERSATION, conversation))

    def stored_versions(self, ids: Iterable[str]) -> list[Message]:
        """Read every stored version of these messages."""
        wanted = listed(ids)
        return cast(list[Message], self._load(f"(r.id in {LISTED} or r.whole_of in {LISTED})", wanted, wanted))

    def stored_from(self, source: str) -> list[Message]:
        """Read the messages that were stored from one file."""
        found = self._load("r.thread in (select thread from origins where source = ?)", source)
        return [cast(Message, record) for record in found if record.get("source") == source]

    def repositories(self) -> list[tuple[str, str]]:
        """List the repositories that stored messages name, each with its project, the first stored first."""
        return self._rows("select repository, project from repositories group by 1, 2 order by min(thread)")

    def project_names(self) -> list[str]:
        """List the projects that have chats."""
        return self._database.read(project_names)

    def made_from(self, ids: Iterable[str]) -> dict[str, Entry]:
        """Read the entries that have any of these records among their sources."""
        made = f"select r.id from sources s join records r on r.n = s.entry where s.id in {LISTED}"
        return self.entries(self._column(made, listed(ids)))

    def has_project(self, name: str) -> bool:
        """Say whether any record belongs to a project."""
        return bool(self._column("select 1 from records where project = ? collate nocase limit 1", name))

    def ids_of_project(self, name: str) -> list[str]:
        """List the ids of a project's messages."""
        return self._column("select id from records where project = ? and shown and speaker order by n", name)

    def conversation_ids(self, conversation: str) -> list[str]:
        """List the ids of a conversation's messages as they are shown, in order."""
        return self._column(f"select id from records r where {_IN_CONVERSATION} and shown order by n", conversation)

    def conversations_from(self, source: str) -> list[str]:
        """List the conversations that have a stored message from this source."""
        return self._column("select name from origins join threads on n = thread where source = ? order by 1", source)

    def files_with_tombstones(self) -> list[str]:
        """List the record files in which something was erased."""
        return self._column("select distinct name from tombstones join files on n = file order by 1")

    def amendments(self, ids: Iterable[str]) -> Mapping[str, Amendment]:
        """Read what has been corrected about those of these messages that have been."""
        wanted = list(ids)
        return self._database.read(lambda db: read_corrections(db, wanted))

    def uncovered(self) -> list[str]:
        """List the conversations with messages that no entry covers, newest first. Digests cover nothing."""
        waiting = "select thread from records where shown and not covered"
        return self._column(f"select name from threads where n in ({waiting}) order by latest desc, name")

    def uncovered_messages(self, conversation: str) -> list[Message]:
        """Read a conversation's messages that no entry covers."""
        ids = self._column(
            f"select id from records r where {_IN_CONVERSATION} and shown and not covered order by n", conversation
        )
        found = self.messages(ids)
        return [found[id] for id in ids if id in found]

    def uncovered_tokens(self) -> int:
        """Count the tokens of the messages that no entry covers."""
        return int(self._column("select total(tokens) from records where shown and not covered")[0])

    def entry_heads(self) -> list[EntryHead]:
        """List every entry, oldest first."""
        rows = self._rows(
            """select id, at, method, r.project, period, has_facts, parts, source_tokens,
                (select min(name) from records source join threads on threads.n = source.thread
                 where source.id = json_extract(entries.sources, '$[0]'))
            from entries cross join records r on r.n = record join threads t on t.n = thread order by latest, id"""
        )
        return [EntryHead._make((*row[:5], bool(row[5]), not row[6], *row[7:])) for row in rows]

    def counts(self) -> Counts:
        """Count the messages, conversations and entries."""
        messages = self._column("select count(*) from records where shown and speaker")[0]
        conversations = self._column("select count(*) from threads where kind = ? and latest is not null", CHAT)[0]
        entries = self._column("select count(*) from entries")[0]
        return {"messages": messages, "conversations": conversations, "entries": entries}

    def projects(self) -> list[ProjectActivity]:
        """Sum up the messages of each project, and of none, the most recent first."""
        query = """select project, count(distinct thread), at, max(julianday(at)) from records
            where shown and speaker group by project order by 4 desc, 1"""
        found = {row[0]: ProjectActivity(row[0], row[1], row[2], {}) for row in self._rows(query)}
        days = "select project, date(at, 'localtime'), count(*) from records where shown and speaker group by 1, 2"
        for project, day, messages in self._rows(days):
            found[project].days[day] = messages
        return list(found.values())

    def _shown(self, condition: str, *parameters: object) -> list[Message]:
        stored = cast(list[Message], self._load(condition, *parameters))
        return as_shown(stored, self._database.read(lambda db: read_corrections(db, (one["id"] for one in stored))))

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        return self._database.read(lambda db: db.execute(query, parameters).fetchall())

    def _column(self, query: str, *parameters: object) -> list[Any]:
        return self._database.read(lambda db: column(db, query, *parameters))

    def _load(self, condition: str, *parameters: object) -> list[Record]:
        query = f"select f.name, start, length, r.id from {_STORED} where {condition} order by f.name, start"
        return self._database.read(lambda db: self._from_files(db.execute(query, parameters).fetchall()))

    def _from_files(self, places: list[tuple[str, int, int, str]]) -> list[Record]:
        records = []
        for name, group in groupby(places, key=lambda place: place[0]):
            try:
                with self.workspace.path(name).open("rb") as file:
                    for _, start, length, record_id in group:
                        file.seek(start)
                        records.append(record_at(name, file.read(length), record_id))
            except FileNotFoundError as error:
                raise Moved(name) from error
        return records
