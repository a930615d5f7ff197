"""Ranking passages for a query."""

import math
import sqlite3
from collections import defaultdict
from datetime import date
from typing import NamedTuple

from memctl.index.query import terms
from memctl.index.reading import Note, Passage, passages_at, read_notes
from memctl.index.schema import LISTED, column, listed, recall
from memctl.index.scope import Scope


class Match(NamedTuple):
    passage: Passage
    note: Note | None
    score: float
    direct: bool
    strong: bool


def rank(db: sqlite3.Connection, text: str, scope: Scope, today: date, depth: int) -> list[Match]:
    total = recall(db, "passages") or 0
    scores: dict[int, float] = defaultdict(float)
    own = set()
    for term in terms(text):
        keys = column(db, "select rowid from words(?)", f'"{term}"')
        idf = math.log(1 + (total - len(keys) + 0.5) / (len(keys) + 0.5))
        own.update(keys)
        for key in keys:
            scores[key] += idf
            scores[key + 1] += 0.4 * idf
            scores[key - 1] += 0.3 * idf
    passages = passages_at(db, sorted(scores, key=lambda key: -scores[key])[:depth])
    notes = read_notes(db, f"id in {LISTED}", listed(p.id for p in passages))
    found = [
        Match(p, notes.get(p.id), scores[p.key], p.key in own, p.key in own)
        for p in passages
        if scope.admits(p, notes.get(p.id))
    ]
    return sorted(found, key=lambda match: (-match.score, match.passage.handle))
