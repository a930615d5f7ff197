"""What a query asks for. Any text is a query: nothing in it is an operator."""

import re
import sqlite3
from contextlib import closing
from datetime import date
from typing import NamedTuple

from memctl.base.text import clean, one_line
from memctl.index.schema import TOKENIZER, column
from memctl.language import lexicon
from memctl.language.dates import Period, is_date_word, periods_in, without_periods
from memctl.language.prompts import RECAP_WORDS, Intent, intent_of, is_question
from memctl.language.search_text import searchable
from memctl.language.words import acronyms

_LONGEST, _MOST_TERMS = 20_000, 120
# A name from code, a path or a version: words joined by marks, or by a change of case.
_COMPOUND = re.compile(r"\b\w{1,80}(?:[-./:\\]{1,3}\w{1,80}){1,20}|\b\w{0,80}(?:[a-z][A-Z]|\w_\w)\w{0,80}")
_FILE_NAME = re.compile(r"[\w.-]*\w\w\.[A-Za-z]\w{0,9}(?=(?::\d+)*$)")
_HYPHENATED = re.compile(r"[A-Za-z]+[-/][A-Za-z]+|\w\.\w|[\d.:/-]+")  # As in "follow-up", "and/or", "e.g" and "1.5".
_BEFORE_A_COMMAND, _AFTER_A_NOUN = ("", "please", "you", "and"), ("is", "was", "does", "has", "and", "or")
_MOST_LITERALS = 8
_SAME_REQUEST = 0.6  # The share of their words that two requests have in common.


class Term(NamedTuple):
    """A word of the query, with its irregular forms."""

    words: tuple[str, ...]
    stems: tuple[str, ...]
    stands_in_for: str = ""  # The expression of the term that these words only resemble.

    @property
    def is_loose(self) -> bool:
        return bool(self.stands_in_for)

    @property
    def expression(self) -> str:
        any_word = " OR ".join(f'"{word}"' for word in self.words)
        return f"({any_word}) NOT ({self.stands_in_for})" if self.is_loose else any_word


class Query(NamedTuple):
    """A query's terms, and what kind of answer it asks for."""

    text: str
    words: list[str]
    terms: list[Term]
    literals: list[str]  # Worth more when a passage has them letter for letter. In lower case.
    identifiers: list[str]  # Those of them that are paths or names from code.
    periods: list[Period]
    files: list[str]  # The names of the files that it mentions, without their folders. In lower case.
    intent: Intent

    @property
    def is_about_time(self) -> bool:
        """It asks what was done, at some time or most recently, and names no subject."""
        subjects = (word for word in _subject_words(self.words, set()) if word not in RECAP_WORDS)
        has_subject = any(not is_date_word(word) for word in subjects)
        return not has_subject and bool(self.periods or self.intent.asks_resume)

    def is_repeated_by(self, text: str, words: list[str]) -> bool:
        """Say whether a user's message is much the same request. A statement may answer a question in its own words."""
        ours, theirs = set(self.words), set(words)
        is_alike = len(ours & theirs) >= _SAME_REQUEST * len(ours | theirs)
        return is_alike and is_question(text, words) == self.intent.is_question


def parse(text: str, today: date) -> Query:
    """Read a query. `today` is the day that its relative dates count from."""
    text = one_line(clean(text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} {text[-_LONGEST // 2 :]}"))
    lower, words = text.lower(), _words(text)
    meant, periods = _subject_words(words, acronyms(text)), periods_in(lower, words, today)
    if periods:
        dated = set(_words(lower)) - set(_words(without_periods(lower, today)))
        meant = [word for word in meant if word not in dated] or meant
    compounds = _COMPOUND.findall(text)[:_MOST_LITERALS]
    literals = [*compounds, text.strip("\"'`?. ")] if len(words) > 1 else compounds
    return Query(
        text=text,
        words=words,
        terms=_terms(meant or words),
        literals=list(dict.fromkeys(map(str.lower, literals))),
        identifiers=[name.lower() for name in compounds if not _HYPHENATED.fullmatch(name)],
        periods=periods,
        files=[found[0].lower() for found in map(_FILE_NAME.search, compounds) if found],
        intent=intent_of(lower, words),
    )


def _subject_words(words: list[str], acronyms: set[str]) -> list[str]:
    """Leave out grammar, and the words that only frame the request."""
    found = []
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        is_command = word in lexicon.REQUEST_VERBS and before in _BEFORE_A_COMMAND and after in lexicon.STOP_WORDS
        frames = (is_command and after not in _AFTER_A_NOUN) or (word in lexicon.CLASSIFIERS and after == "of")
        if not frames and (word not in lexicon.STOP_WORDS or word in acronyms):
            found.append(word)
    return found


def _terms(words: list[str]) -> list[Term]:
    distinct = list(dict.fromkeys(words))
    # The point of a pasted page is mostly made at one end of it.
    del distinct[_MOST_TERMS // 2 : -_MOST_TERMS // 2]
    families = [lexicon.FORMS.get(word) or lexicon.FORMS.get(word.removesuffix("s"), [word]) for word in distinct]
    stems = iter(_tokens(" ".join(word for family in families for word in family), TOKENIZER))
    terms = [Term(tuple(family), tuple(next(stems, word) for word in family)) for family in families]
    return list({term.stems[0]: term for term in terms}.values())


def _words(text: str) -> list[str]:
    return _tokens(searchable(text), TOKENIZER.removeprefix("porter "))


def _tokens(text: str, tokenizer: str) -> list[str]:
    """Split text with SQLite's own tokenizer, so that the query's words are the index's in any script."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(
            f"""create virtual table given using fts5 (text, content='', columnsize=0, tokenize="{tokenizer}")"""
        )
        db.execute("create virtual table tokens using fts5vocab (given, instance)")
        db.execute("insert into given (rowid, text) values (1, ?)", (text,))
        found = column(db, "select cast(term as blob) from tokens order by offset")
    # The stemmer works on bytes, and a very long token is cut at a byte.
    return [token.decode(errors="ignore") for token in found]
