"""The queries that ranking and packing make, on one unchanging view of the index."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from memctl import cues
from memctl.base.text import clean
from memctl.index.passages import COMMIT, EDIT, DocumentRow, Passage
from memctl.index.schema import (
    BLOCK_BITS,
    CHAT,
    ENTRY,
    FACT,
    LISTED,
    PLACE_BITS,
    PROSE,
    SKILL,
    column,
    get_meta,
    listed,
)
from memctl.index.scope import Scope
from memctl.records.facts import Fact

if TYPE_CHECKING:
    from memctl.lessons.summary import TurnSummary

_PASSAGES = """select p.key, r.id, t.kind, t.name, r.at, datetime(r.at, 'localtime'), r.project,
    s.role, s.name, s.tokens, p.key - r.key, r.text_parts, p.form, p.text, p.tokens, p.quoted_tokens,
    p.ended, p.closing, p.fix_start, p.fix_end, t.is_work, t.title, t.title_tokens, 0 from {}
    cross join threads t on t.n = r.thread left join speakers s on s.n = r.speaker"""
_BY_KEY = _PASSAGES.format("passages p cross join records r on r.n = p.record")
_BY_RECORD = _PASSAGES.format("records r cross join passages p on p.key between r.key and r.key + r.parts - 1")
# A thread's days are those of its log's time zone, which may differ from the local ones.
_ENDS_AFTER, _STARTS_BEFORE = "date(t.last_day, '+2 days') >= ?", "date(t.first_day, '-2 days') <= ?"
_HAS_PROJECT = """(t.project = ?1 collate nocase
    or t.is_mixed and exists (select 1 from records where thread = t.n and project = ?1 collate nocase))"""
_OF_CHAT = "r.thread = (select n from threads where name = ?)"
_SECONDS = "strftime('%s', r.at) + 0"
_VECTORS_AT_ONCE = 5000


class TurnSpan(NamedTuple):
    """The passages of one turn of a coding agent's conversation."""

    keys: range
    conversation: str
    latest: float  # The time of that conversation's last message.
    is_last: bool


class ChatHead(NamedTuple):
    """A conversation, as of its last message in scope."""

    id: str
    at: str
    local_time: str
    project: str | None
    title: str | None


class StoredAct(NamedTuple):
    """An edit, with its paths, or a commit, with its hash and subject."""

    conversation: str
    at: str
    text: str


class NotedTurn(NamedTuple):
    """A turn in brief, and where its passages are."""

    keys: range
    closing: int | None  # The key of its closing reply.
    time: float
    branch: str
    summary: "TurnSummary"
    word_counts: dict[str, int]  # The tokens of each word of its summary.

    @property
    def ends(self) -> list[int]:
        return [*self.keys[: bool(self.summary["request"])], *([self.closing] if self.closing else [])]


class NotedOutcome(NamedTuple):
    """What a model said came of a chat, and what it left open."""

    outcome: str
    open: str
    word_counts: dict[str, int]


class StoredHint(NamedTuple):
    """A line that was gathered from a project's chats."""

    id: str
    project: str
    kind: str
    place: int
    text: str
    tokens: int
    quoted_tokens: int
    at: str
    local_time: str
    chats: list[str]  # The first is the one that it quotes, or in which it was first seen.
    sources: list[str]


class IndexReader:
    """Read-only access to passages, terms and document rows. `Index.read` provides one."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    # Terms

    def size(self) -> int:
        """Count the passages that can be searched."""
        return int(get_meta(self._db, "passages") or 0)

    def frequency(self, term: str) -> int:
        """Count the passages that hold a term."""
        return sum(self._column("select doc from vocabulary where term = ?", term))

    def terms_starting(self, prefix: str) -> dict[str, int]:
        """Find the terms with a prefix, and count the passages that hold each."""
        query = "select term, doc from vocabulary where term >= ? and term < ?"
        return dict(self._db.execute(query, (prefix, f"{prefix}{{")))

    def postings(self, expression: str, scope: Scope, newest: int | None = None) -> list[int]:
        """Find the keys of the passages that match an FTS5 expression: all in scope, or just the `newest`."""
        condition, parameters = _thread_condition(scope)
        source = f"words(?) w cross join threads t on t.n = w.rowid >> {PLACE_BITS} and {condition}"
        if newest:
            source = f"(select w.rowid from {source} order by latest desc, name, w.rowid desc limit {newest}) w"
        elif not parameters:
            source = "words(?) w"
        return self._keys(source, expression, *parameters)

    def postings_in(self, expression: str, blocks: Iterable[int]) -> list[int]:
        """Find the keys of the passages in these blocks that match an FTS5 expression."""
        return self._keys(f"words(?) w where +w.rowid >> {BLOCK_BITS} in {LISTED}", expression, listed(blocks))

    def blocks_on_days(self, periods: list[tuple[str, str]], scope: Scope, threads: int) -> list[int]:
        """Find the blocks with something said in these periods, in at most so many of the newest threads."""
        condition, parameters = _thread_condition(scope)
        days = [day for period in periods for day in period]
        overlaps = " or ".join([f"({_ENDS_AFTER} and {_STARTS_BEFORE})"] * len(periods))
        newest = f"select n from threads t where ({overlaps}) and {condition} order by latest desc, name limit ?"
        inside = " or ".join(["date(at, 'localtime') between ? and ?"] * len(periods))
        query = f"select distinct key >> {BLOCK_BITS} from records where thread in ({newest}) and parts and ({inside})"
        return self._column(query, *days, *parameters, threads, *days)

    def threads(self, numbers: Iterable[int]) -> dict[int, tuple[int, float, str, bool]]:
        """Look up each thread that is not empty: its size, latest time, name, and whether it is a coding agent's."""
        query = f"select n, size, latest, name, is_work from threads where n in {LISTED} and size"
        return {row[0]: row[1:] for row in self._db.execute(query, (listed(numbers),))}

    def turns_in(self, blocks: Iterable[int]) -> list[TurnSpan]:
        """Find the turns that overlap these blocks."""
        query = f"""select distinct u.key, u.size, t.name, t.latest, u.key + u.size = (t.n << {PLACE_BITS}) + t.size
            from json_each(?) b cross join turns u on u.key < (b.value + 1 << {BLOCK_BITS})
                and u.key >= (select max(key) from turns where key <= b.value << {BLOCK_BITS})
            cross join threads t on t.n = u.key >> {PLACE_BITS} order by u.key"""
        rows = self._db.execute(query, (listed(blocks),))
        return [TurnSpan(range(key, key + size), *rest) for key, size, *rest in rows]

    def vectors(self, model: str, scope: Scope) -> Iterator[list[tuple[int, bytes]]]:
        """Read the keys and vectors in scope, in batches and in order. There are none if another model made them."""
        if get_meta(self._db, "vectors") != model:
            return
        condition, parameters = _thread_condition(scope)
        source = f"vectors cross join threads t on n = key >> {PLACE_BITS} and {condition}"
        found = self._db.execute(f"select key, vector from {source} order by key", parameters)
        while rows := found.fetchmany(_VECTORS_AT_ONCE):
            yield rows

    def user_names(self) -> set[str]:
        """List the names of the people who speak in the chats."""
        return set(self._column("select name from speakers where role = 'user'"))

    # Passages

    def passages_at(self, keys: Iterable[int]) -> dict[int, Passage]:
        """Read the passages with these keys, in the order given."""
        wanted = list(keys)
        rows = self._db.execute(f"{_BY_KEY} where p.key in {LISTED}", (listed(wanted),))
        found = {row[0]: Passage._make(row) for row in rows}
        return {key: found[key] for key in wanted if key in found}

    def passages_of(self, ids: Iterable[str]) -> dict[str, list[Passage]]:
        """Read each record's passages in order, and the records in the order given."""
        found: dict[str, list[Passage]] = {record_id: [] for record_id in ids}
        query = f"{_BY_RECORD} where r.id in {LISTED} and r.live order by p.key"
        for passage in map(Passage._make, self._db.execute(query, (listed(found),))):
            # During a refresh, another program's row may be there twice: from history.jsonl and from the archive.
            if passage.part == len(found[passage.id]):
                found[passage.id].append(passage)
        return {record_id: passages for record_id, passages in found.items() if passages}

    # Document rows

    def rows(self, ids: Iterable[str]) -> dict[str, DocumentRow]:
        """Read the document rows with these ids."""
        return self._rows(f"id in {LISTED}", listed(ids))

    def working_set(self) -> dict[str, DocumentRow]:
        """Read the rows that belong in every pack."""
        return self._rows("working")

    def other_rows(self, *kinds: str) -> dict[str, DocumentRow]:
        """Read the rows of these kinds that are outside the working set."""
        return self._rows(f"not working and kind in {LISTED}", listed(kinds))

    def companions(self, ids: Iterable[str], limit: int) -> list[str]:
        """Find what has most often been reported as used together with these."""
        query = f"""select other from companions where id in {LISTED} and other not in {LISTED}
            group by other order by sum(times) desc, other limit ?"""
        given = listed(ids)
        return self._column(query, given, given, limit)

    # Conversations

    def chats(self, scope: Scope, limit: int) -> list[ChatHead]:
        """List the conversations with a message in scope, newest first."""
        threads, parameters = _thread_condition(scope)
        messages, more = _message_condition(scope, own_project=False)
        last = f"select max(n) from records r where thread = t.n and {messages}"
        query = f"""select t.name, m.at, datetime(m.at, 'localtime'), m.project, t.title from threads t
            cross join records m on m.n = ({last}) where t.kind = '{CHAT}' and {threads}
            order by t.latest desc, t.name limit ?"""
        heads = map(ChatHead._make, self._db.execute(query, (*more, *parameters, limit)))
        return sorted(heads, key=lambda head: head.local_time, reverse=True)

    def chats_at(self, start: float, end: float, scope: Scope) -> list[str]:
        """List the project's conversations that have a message between two instants."""
        threads, parameters = _thread_condition(scope)
        messages, more = _message_condition(scope, own_project=True)
        during = f"select 1 from records r where thread = t.n and {_SECONDS} between ? and ? and {messages}"
        query = f"select name from threads t where kind = '{CHAT}' and latest >= ? and {threads} and exists ({during})"
        return self._column(f"{query} order by latest, name", start, *parameters, start, end, *more)

    def first_time(self, scope: Scope) -> float | None:
        """Find an instant before which none of the project's conversations began."""
        query = f"""select min(strftime('%s', first_day, '-1 day') + 0) from threads t
            where kind = '{CHAT}' and {_HAS_PROJECT}"""
        time: float | None = self._column(query, clean(scope.project or ""))[0]
        return time

    def acts(self, form: str, scope: Scope, holding: str = "") -> list[StoredAct]:
        """List the project's edits or its commits that hold a text, newest first."""
        condition, parameters = _message_condition(scope, own_project=True)
        # SQLite uses a partial index only for a value that is written in the query.
        query = f"""select t.name, r.at, p.text from passages p cross join records r on r.n = p.record
            cross join threads t on t.n = r.thread where p.form = '{EDIT if form == EDIT else COMMIT}'
            and instr(p.text, ?) and {condition} order by {_SECONDS} desc, t.name, p.key desc"""
        return list(map(StoredAct._make, self._db.execute(query, (clean(holding), *parameters))))

    def opening(self, conversation: str) -> str:
        """Read the first passage that a user said in a conversation or, failing that, its very first."""
        query = f"""select text from records r cross join passages p on p.key = r.key join speakers s on s.n = speaker
            where {_OF_CHAT} and parts order by role != 'user', r.n limit 1"""
        return str(next(iter(self._column(query, conversation)), ""))

    def conversations_of(self, ids: Iterable[str]) -> list[str]:
        """List the conversations that hold any of these messages."""
        query = f"select distinct t.name from records r join threads t on t.n = thread where r.id in {LISTED} and live"
        return self._column(query, listed(ids))

    # Turns in brief, and hints

    def noted_chats(self, scope: Scope, limit: int, *, branch: str | None = None, only: str = "") -> list[ChatHead]:
        """List the scope's own chats that have a turn of substance, newest first. Those of scripts come last.

        `branch` keeps the chats with such a turn on that branch, or on none that is known.
        """
        condition, parameters = _turn_condition(scope)
        query = f"""select t.name, n.at, datetime(n.at, 'localtime'), nullif(n.project, ''), t.title, max(n.time)
            from turn_notes n cross join threads t on t.n = n.thread
            where {condition} and t.name not in {LISTED} and ? in ('', t.name) group by n.thread
            having total(has_substance and (? is null or branch in (?, ''))) order by is_scripted, 6 desc, 1 limit ?"""
        rows = self._db.execute(query, (*parameters, listed(scope.own_chats), only, branch, branch, limit))
        return [ChatHead._make(row[:-1]) for row in rows]

    def noted_turns(self, conversation: str, scope: Scope, *, with_counts: bool = True) -> list[NotedTurn]:
        """Read a conversation's turns in brief: those that are in scope, and are its own."""
        condition, parameters = _turn_condition(scope)
        query = f"""select key, size, closing, time, branch, summary, {"counts" if with_counts else "'{}'"}
            from turn_notes n indexed by turn_notes_by_thread
            where thread = (select n from threads where name = ?) and {condition} order by record"""
        return [
            NotedTurn(range(key, key + size), closing, time, branch, json.loads(summary), json.loads(counts))
            for key, size, closing, time, branch, summary, counts in self._db.execute(
                query, (conversation, *parameters)
            )
        ]

    def reverting_turns(self, after: float, scope: Scope) -> list[NotedTurn]:
        """Read the scope's own turns after an instant that took something back, oldest first."""
        condition, parameters = _turn_condition(scope)
        query = f"""select key, size, closing, time, branch, summary from turn_notes n
            where {condition} and time > ? and reverts order by time, record"""
        rows = self._db.execute(query, (*parameters, after))
        return [
            NotedTurn(range(key, key + size), closing, time, branch, json.loads(summary), {})
            for key, size, closing, time, branch, summary in rows
        ]

    def outcome_of(self, head: ChatHead, end: float) -> NotedOutcome | None:
        """Read a chat's outcome, if one was told of it up to that instant and nothing in it has been corrected."""
        query = f"""select r.id, outcome from threads t cross join records r on r.thread = t.n
            cross join entries e on e.record = r.n where kind = '{ENTRY}' and latest = ? and r.project is ?
            and outcome not null and exists (select 1 from records m join threads chat on chat.n = m.thread
                                             where m.id = json_extract(e.sources, '$[0]') and chat.name = ?)
            order by r.id"""
        found = dict(self._db.execute(query, (end, head.project, head.id)))
        outdated = self.outdated_entries(found) if found else set()
        return next((NotedOutcome(*json.loads(told)) for id, told in found.items() if id not in outdated), None)

    def briefed_hints(self, scope: Scope) -> list[StoredHint]:
        """Read the hints that belong in the briefing of the scope's project, the best of each kind first."""
        return self._hints("project = ? and is_briefed", clean(scope.project or ""), scope)

    def hints(self, ids: Iterable[str], scope: Scope) -> list[StoredHint]:
        """Read those of these hints that are the scope's own, the best of each kind first."""
        return self._hints(f"id in {LISTED}", listed(ids), scope)

    def hints_starting(self, prefix: str, scope: Scope) -> list[StoredHint]:
        """Read the scope's own hints whose ids start with a prefix."""
        return self._hints("instr(id, ?) = 1", prefix, scope)

    def cues(self, act: cues.Act) -> list[cues.Cue]:
        """Find the cues that a prompt or a call matches, whatever their project."""
        return cues.cues_of(self._db, act)

    def _hints(self, condition: str, parameter: str, scope: Scope) -> list[StoredHint]:
        query = f"""select id, project, kind, place, text, tokens, quoted_tokens, at, datetime(at, 'localtime'),
            chats, sources from hints where {condition} order by place"""
        rows = self._db.execute(query, (parameter,))
        found = (StoredHint(*row[:-2], *map(json.loads, row[-2:])) for row in rows)
        first, last = str(scope.since or ""), str(scope.last_day or "9")
        in_time = (hint for hint in found if first <= hint.local_time[:10] <= last)
        return [hint for hint in in_time if scope.owns(hint.project) and hint.chats[0] not in scope.own_chats]

    # Records

    def latest_records(self, kinds: Iterable[str], scope: Scope, limit: int) -> list[str]:
        """List the newest records in threads of these kinds, newest first. A digest stands in for its sources."""
        condition, parameters = _thread_condition(scope)
        newest = f"""select n, name, latest from threads t where kind = ? and size and {condition}
            and not exists (select 1 from sources s join entries e on e.record = s.entry
                            where s.id = t.name and period not null)
            order by latest desc, name limit ?"""
        threads = [row for kind in kinds for row in self._db.execute(newest, (kind, *parameters, limit))]
        ids: list[str] = []
        for thread, _, _ in sorted(threads, key=lambda row: (-row[2], row[1])):
            ids += self._column(
                "select id from records where thread = ? and parts order by n desc limit ?", thread, limit
            )
            if len(ids) >= limit:
                break
        return ids[:limit]

    def waiting(self) -> int:
        """Count the changes that wait for the user's decision."""
        return int(get_meta(self._db, "waiting") or 0)

    def ids_in(self, conversation: str) -> list[str]:
        """List the ids of a conversation's messages."""
        return self._column(f"select id from records r where {_OF_CHAT}", conversation)

    def outdated_entries(self, ids: Iterable[str]) -> set[str]:
        """Pick out the entries that may tell what has since been corrected, deleted or rejected."""
        query = """with recursive behind (entry, id) as (
                select value, value from json_each(?) union
                select entry, source.value from behind cross join records r on r.id = behind.id
                cross join entries e on e.record = r.n, json_each(e.sources) source
            ) select distinct entry from behind join corrections using (id)
            where json_extract(value, '$.endings') not null or json_extract(value, '$.status') != 'current'"""
        is_corrected = self._column("select 1 from corrections limit 1")
        return set(self._column(query, listed(ids))) if is_corrected else set()

    def sources_of(self, ids: Iterable[str]) -> dict[str, list[str]]:
        """Look up the sources of those of these records that are entries."""
        query = f"select r.id, e.sources from records r join entries e on e.record = r.n where r.id in {LISTED}"
        return {entry: json.loads(sources) for entry, sources in self._db.execute(query, (listed(ids),))}

    def unknown_names(self, scope: Scope) -> Iterator[str]:
        """Describe the project and the tags of a scope that nothing has."""
        any_thread = f"select 1 from threads t where {_HAS_PROJECT} limit 1"
        if scope.project and not self._column(any_thread, clean(scope.project)):
            yield f"the project {scope.project!r}"
        tags = "select distinct tag.value from document_rows d, json_each(d.value, '$.fact.tags') tag"
        known = set(map(str.casefold, self._column(tags))) if scope.tags else set()
        yield from (f"the tag {tag!r}" for tag in scope.tags if tag.casefold() not in known)

    def _rows(self, condition: str, *parameters: object) -> dict[str, DocumentRow]:
        rows = {}
        query = f"select id, kind, working, place, value from document_rows where {condition} order by place, id"
        for id, kind, working, place, text in self._db.execute(query, parameters):
            value = json.loads(text)
            fact = Fact(**value.pop("fact")) if kind == FACT else None
            rows[id] = DocumentRow(kind, value.pop("file", ""), working, place, fact, **value)
        return rows

    def _keys(self, source: str, *parameters: object) -> list[int]:
        # One string is several times quicker to fetch than a row for each key.
        keys: list[int] = json.loads(self._column(f"select json_group_array(w.rowid) from {source}", *parameters)[0])
        return keys

    def _column(self, query: str, *parameters: object) -> list[Any]:
        return column(self._db, query, *parameters)


def _thread_condition(scope: Scope) -> tuple[str, list[str]]:
    """Write a condition on `threads t` that keeps every thread with something in scope, with its parameters."""
    projects = listed(map(clean, [scope.project or "", *scope.parents]))
    conditions = {
        f"(t.project is null or t.project collate nocase in {LISTED})": None if scope.every_project else projects,
        _ENDS_AFTER: scope.since,
        f"({_STARTS_BEFORE} or t.kind in {(FACT, PROSE, SKILL)})": scope.last_day,
        "t.kind = ?": FACT if scope.tags else None,
        f"t.name not in {LISTED}": listed(scope.own_chats) if scope.own_chats else None,
    }
    given = {condition: clean(str(value)) for condition, value in conditions.items() if value}
    return " and ".join(given) or "true", list(given.values())


def _turn_condition(scope: Scope) -> tuple[str, list[str]]:
    """Write a condition on `turn_notes n` that keeps the scope's own turns, with its parameters."""
    conditions = {
        "n.project = ?": None if scope.every_project else scope.project or "",
        "date(n.at, 'localtime') >= ?": scope.since,
        "date(n.at, 'localtime') <= ?": scope.last_day,
    }
    given = {condition: clean(str(value)) for condition, value in conditions.items() if value is not None}
    return " and ".join(given) or "true", list(given.values())


def _message_condition(scope: Scope, *, own_project: bool) -> tuple[str, list[str]]:
    """Write a condition on `records r` that keeps the messages in scope, with its parameters."""
    projects = listed([clean(scope.project or ""), *([] if own_project else [""])])
    conditions = {
        f"coalesce(r.project, '') collate nocase in {LISTED}": None if scope.every_project else projects,
        "date(r.at, 'localtime') >= ?": scope.since,
        "date(r.at, 'localtime') <= ?": scope.last_day,
    }
    given = {condition: clean(str(value)) for condition, value in conditions.items() if value}
    return " and ".join(["r.shown", *given]), list(given.values())
