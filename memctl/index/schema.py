"""The index's tables. There are no migrations: any change here, or in what is written here, raises VERSION."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

VERSION = 20

# A passage's key is its thread's number and then its place in the thread, so neighbours have neighbouring keys.
PLACE_BITS = 24
BLOCK_BITS = 6  # Keys that differ only in these bits form a block, the unit in which candidates are chosen.

# The kinds of thread. A conversation is one thread; any other record is a thread of its own.
CHAT, ENTRY, EXTRACT, DIGEST, SUMMARY = "chat", "entry", "extract", "digest", "summary"
FACT, PROSE, SKILL = "fact", "prose", "skill"
RECAP = "recap"  # Made for one pack from an agent's conversation, and never stored.
# What the user is told they are. The kinds that are not here are all "entry".
KIND_NAMES = {CHAT: "message", FACT: "fact", PROSE: "note", SKILL: "skill", RECAP: "chat"}
# An extract only repeats its messages, and a summary belongs to the pack that asked for it.
UNSEARCHED = (EXTRACT, SUMMARY)

# Marks count as letters, or the vowel signs of Hindi would split its words.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"

TABLES = f"""
create table meta (key text primary key, value) without rowid;

-- How much of each record file has been read, and a checksum to tell whether that part is still the same.
create table files (n integer primary key, name text unique, stat text, size integer, crc integer);
create table damage (file integer, line integer);
create table tombstones (id text, file integer, primary key (id, file)) without rowid;

create table threads (
    n integer primary key, name text unique, kind text, size integer default 0,
    first_day text, last_day text, latest real, last_file text,
    project text,  -- Empty unless all its records belong to the same one.
    is_mixed integer default 0,  -- They belong to several.
    is_work integer default 0,  -- It is a coding agent's conversation.
    title text, title_tokens integer
);
create index threads_by_time on threads (kind, latest);
create index threads_by_day on threads (last_day, first_day);
-- Threads to write again, because one of their records was removed, doubled or came out of order.
create table dirty (thread integer primary key);

create table speakers (n integer primary key, role text, name text, tokens integer, unique (role, name));

-- One row for each line of a file. Of the lines with one id, only the first is live, and none if it is erased.
-- Document rows have no file. `covered` is 0 for a message that no entry has among its sources.
-- A later version of a message is not `shown`: its passages belong to the first one's row.
create table records (
    n integer primary key, id text, whole_of text, thread integer, file integer, start integer, length integer,
    live integer, shown integer, covered integer, at text, speaker integer, project text,
    key integer, text_parts integer, parts integer, tokens integer
);
create index records_by_id on records (id);
create index records_by_first on records (whole_of) where whole_of not null;
create index records_by_thread on records (thread);
create index records_by_file on records (file);
create index records_uncovered on records (thread, tokens) where shown and not covered;
-- The files that each conversation was read from.
create table origins (thread integer, source text, primary key (thread, source)) without rowid;
create index origins_by_source on origins (source);
create table repositories (thread integer, repository text, project text, primary key (thread, repository));
create table corrections (id text primary key, value text) without rowid;

create table entries (
    record integer primary key, method text, period text, has_facts integer, source_tokens integer, sources text,
    outcome text  -- Of the entry that tells what came of a chat.
);
create table sources (id text, entry integer, primary key (id, entry)) without rowid;

-- Facts, the documents' other text, skills and foreign rows that are not archived yet.
create table document_rows (id text primary key, kind text, working integer, place integer, value text);
create index working_rows on document_rows (place) where working;
create table companions (id text, other text, times integer, primary key (id, other)) without rowid;

create table passages (
    key integer primary key, record integer, form text, text text,
    ended text, closing integer, fix_start integer, fix_end integer, tokens integer, quoted_tokens integer,
    labels text  -- Words that are indexed with the text.
);
create index acts on passages (form, text, record) where form = 'edit' or form = 'commit';
-- The turns of coding agents' conversations: the key of the first passage, and how many there are.
create table turns (key integer primary key, size integer);
-- Each turn of an agent's or a project's conversation, in brief. The last three columns are JSON.
create table turn_notes (
    record integer primary key, thread integer, project text collate nocase, key integer, size integer, closing integer,
    at text, time real, branch text, has_substance integer, is_scripted integer, reverts integer,
    summary text, counts text, lessons text
);
create index turn_notes_by_thread on turn_notes (thread);
create index turn_notes_by_time on turn_notes (project, time, thread, branch, has_substance, is_scripted, at);
create index reverting_turns on turn_notes (project, time) where reverts;
-- Projects whose hints have to be gathered again.
create table stale_projects (project text primary key collate nocase) without rowid;
create table hints (
    id text primary key, project text collate nocase, kind text, place integer, is_briefed integer,
    text text, tokens integer, quoted_tokens integer, at text, chats text, sources text
);
create index hints_by_project on hints (project, is_briefed);
-- All the terms, one to a line, must match. `key` is a word of one of them. `item` is the id of a line or a hint.
create table cues (key text, kind text, terms text, item text, primary key (key, kind, terms, item)) without rowid;
create index cues_by_item on cues (item);
create virtual table words using fts5 (text, content='', detail=none, columnsize=0, tokenize="{TOKENIZER}");
create virtual table vocabulary using fts5vocab (words, row);
-- Empty unless semantic search is on.
create table vectors (key integer primary key, vector blob);
"""

# Follows `in`, to take a list of any length as one parameter.
LISTED = "(select value from json_each(?))"


def listed(values: Iterable[object]) -> str:
    """Encode values as the one parameter that LISTED takes."""
    return json.dumps(list(values))


def column(db: sqlite3.Connection, query: str, *parameters: object) -> list[Any]:
    """Run a query, and return the first column of its rows."""
    return [row[0] for row in db.execute(query, parameters)]


def get_meta(db: sqlite3.Connection, key: str) -> Any:
    """Read a value from the `meta` table, or None."""
    return next(iter(column(db, "select value from meta where key = ?", key)), None)


def set_meta(db: sqlite3.Connection, key: str, value: object) -> None:
    """Write a value to the `meta` table."""
    db.execute("insert or replace into meta values (?, ?)", (key, value))


def project_names(db: sqlite3.Connection) -> list[str]:
    """List the projects that have chats."""
    query = f"""select project from threads where kind = '{CHAT}' and project not null
        union select r.project from threads t cross join records r on r.thread = t.n
        where is_mixed and r.project not null"""
    return column(db, query)
