"""Finding facts, messages, entries and skills by their words, best first."""

from typing import TypedDict

from memctl.base.errors import UsageError
from memctl.base.text import shorten
from memctl.index.passages import SECTION, Passage
from memctl.index.reading import ChatHead, IndexReader
from memctl.index.schema import CHAT, KIND_NAMES, PROSE, RECAP, SKILL
from memctl.index.scope import EVERYTHING, Scope
from memctl.ranking.match import Match
from memctl.ranking.query import parse
from memctl.ranking.rank import rank
from memctl.records.sessions import resume_command
from memctl.store import Store
from memctl.workspace.activity import note

_LEAST_DEPTH, _CANDIDATES_PER_HIT = 200, 5
_OPENING = 200  # Characters.


class Hit(TypedDict):
    """One search result."""

    id: str
    kind: str  # message, entry, fact, skill, chat, or note for the other text of a Markdown file.
    at: str | None
    text: str  # Of a long message or entry, the passage that matched best.
    score: float
    role: str | None
    name: str | None
    conversation: str | None
    project: str | None
    file: str | None
    section: str | None  # The headings above a fact or a row.
    status: str | None  # Of a fact: live, evicted or superseded.
    resume: str | None  # The command that reopens its chat.


def search(store: Store, query: str, scope: Scope = EVERYTHING, *, limit: int = 10) -> list[Hit]:
    """Find the records that match a query, best first. With no query, list the chats, newest first."""
    if limit < 1:
        raise UsageError(f"The limit cannot be {limit}.", fix="Give 1 or more.")
    if not query.strip():
        chats = store.index.read(lambda reader: [_chat(reader, head) for head in reader.chats(scope, limit)])
        return _resumable(store, chats)
    today, depth = scope.as_of or store.now().date(), max(_LEAST_DEPTH, limit * _CANDIDATES_PER_HIT)
    parsed, model = parse(query, today), store.index.embedding_model

    def find(reader: IndexReader) -> list[tuple[Match, Hit]]:
        return _hits(reader, rank(reader, parsed, scope, today, depth, model, to_locate=True).matches, scope, limit)

    found = store.index.read(find)
    facts = [hit["id"] for match, hit in found if match.strong and hit["kind"] == "fact"]
    note(store.workspace, "matched", facts, store.now())
    return _resumable(store, [hit for _, hit in found])


def _resumable(store: Store, hits: list[Hit]) -> list[Hit]:
    last = store.index.last_messages({hit["conversation"] for hit in hits if hit["conversation"]})
    commands = {message["conversation"]: resume_command(message) for message in last}
    return [hit | {"resume": commands.get(hit["conversation"] or "")} for hit in hits]


def _chat(reader: IndexReader, head: ChatHead) -> Hit:
    return Hit(
        id=head.id,
        kind=KIND_NAMES[RECAP],
        at=head.at,
        text=head.title or shorten(reader.opening(head.id), _OPENING),
        score=0.0,
        role=None,
        name=None,
        conversation=head.id,
        project=head.project,
        file=None,
        section=None,
        status=None,
        resume=None,
    )


def _hits(reader: IndexReader, matches: list[Match], scope: Scope, limit: int) -> list[tuple[Match, Hit]]:
    best: dict[str, Match] = {}
    for match in matches:
        fact = match.row and match.row.fact
        if match.row and match.row.procedure and not fact:  # Its steps are found as facts.
            continue
        if match.direct and len(best) < limit and not (fact and scope.as_of and not scope.holds(fact)):
            best.setdefault(match.passage.id, match)
    rows = reader.passages_of([key for key, match in best.items() if match.row])
    return [(match, _hit(match, rows.get(key, [match.passage]))) for key, match in best.items()]


def _hit(match: Match, whole: list[Passage]) -> Hit:
    passage, fact = match.passage, match.row.fact if match.row else None
    text = passage.text if passage.is_text else whole[0].text  # A note is also found by its heading or its body.
    return Hit(
        id=passage.id,
        kind=KIND_NAMES.get(passage.kind, "entry"),
        at=None if passage.kind in (PROSE, SKILL) else passage.at,
        text=fact.text if fact else text.strip(),
        score=round(match.score, 3),
        role=passage.role,
        name=passage.name or None,
        conversation=passage.thread if passage.kind == CHAT else None,
        project=passage.project,
        file=(match.row.file or None) if match.row else None,
        section=next((part.text for part in whole if part.form == SECTION), None),
        status=fact.status if fact else None,
        resume=None,
    )
