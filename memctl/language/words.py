"""Words and sentences, for the rules that compare and pick text without a model."""

import re
import unicodedata
from itertools import pairwise

from memctl.base.text import vocabulary
from memctl.language.lexicon import FUNCTION_WORDS
from memctl.language.stems import stem

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"

# The patterns are compiled on first use, since the per-prompt hook imports this module.
_CONTRACTION = r"\b(?:can[’']?t|cannot|won[’']t|(?:do|does|did|is)nt)\b|n[’']t\b|[’'](?:s|m|d|ll|re|ve)\b"
_WORD = rf"[{CJK}]+|(?:[^\W_{CJK}]|[\u0900-\u0963\u0e31-\u0e4e])+"
# Pronouns, particles and "the user", which would otherwise pair up with the characters beside them.
_CJK_GLUE = r"用户|用戶|ユーザー|사용자[는가의]?|我们|です|ます|[我你他她的了是在和也都很吗呢吧私僕はがをにのでとも]"
_SENTENCE_END = (
    r"([.!?][\"”’)*]{0,3})(?<!\b[A-Z]\.)(?<![DM]r\.)(?<!Mrs\.)(?<!Ms\.)(?<!St\.)(?<!vs\.)(?<!e\.g\.)(?<!i\.e\.) "
)
_CJK_SENTENCE_END = r"(?<=[。！？])"
_UNFINISHED = r"\s*(?:[-*>] )?[^\s#|]\S* (?:\S+ +){2,}\S*[\w,]"
_NUMBERED = r"\d+[.)] "
_NEVER_LAST = vocabulary(
    "a an and are as at but by for from if in is my never not of or our the to unless will with without"
)
_OPENERS = vocabulary("i i'm my we always never don't please remember also")
_NEVER_A_NAME = FUNCTION_WORDS | _OPENERS
_ASKS = vocabulary("any are can could do does how is should what when where which who why will would")
_STRESSED = vocabulary("all and any do never no not now only or very yes")  # In capitals only for emphasis.
_WRAPPED_FROM = 60


def words(text: str) -> list[str]:
    """Split a text into words in lower case, with "n't" spelled out. CJK comes as pairs of characters."""
    text = re.sub(_CONTRACTION, _spell_out, unicodedata.normalize("NFKC", text).casefold())
    if not is_cjk(text):
        return re.findall(_WORD, text)
    return [part for word in re.findall(_WORD, re.sub(_CJK_GLUE, " ", text)) for part in _pairs(word)]


def content_words(text: str) -> set[str]:
    """Find the stems of the words that carry meaning."""
    kept = acronyms(text)
    return {stem(word) for word in words(text) if is_content(word) or word in kept}


def acronyms(text: str) -> set[str]:
    """Find the words in capitals, such as "LA" and "IT", which only look like stop words. They come in lower case."""
    found = re.findall(r"\b[A-Z]{2,5}\b", text)
    is_shouted = text.isupper() and " " in text.strip()
    return set() if is_shouted else {word.lower() for word in found} - _STRESSED


def is_content(word: str) -> bool:
    """Say whether a word in lower case carries meaning."""
    return word not in FUNCTION_WORDS and (len(word) > 1 or word.isdigit() or is_cjk(word))


def is_cjk(text: str) -> bool:
    """Say whether a text has any Chinese, Japanese or Korean."""
    return not text.isascii() and re.search(f"[{CJK}]", text) is not None


def sentences(text: str) -> list[str]:
    """Split a text into sentences. A line break ends one too, unless the line was only wrapped."""
    text = unwrapped(text) if "\n" in text else text
    text = re.sub(_SENTENCE_END, _break_line, text)
    if not text.isascii():
        text = re.sub(_CJK_SENTENCE_END, "\n", text)
    return [sentence for line in text.split("\n") if (sentence := line.strip())]


def wrap(line: str, width: int) -> list[str]:
    """Cut a line into parts of about `width` characters, at spaces. `textwrap` is quadratic in a long word."""
    return re.findall(rf".{{1,{width}}}(?: |\Z)|.{{{width}}}", line, re.S)


def unwrapped(text: str) -> str:
    """Join the lines that were only wrapped."""
    lines = text.split("\n")
    ends = (" " if _runs_on(line.rstrip(), after.strip()) else "\n" for line, after in pairwise(lines))
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))


def _runs_on(line: str, after: str) -> bool:
    if not after[:1].isalnum() or not re.fullmatch(_UNFINISHED, line) or re.match(_NUMBERED, after):
        return False
    if line.endswith(",") or line.rpartition(" ")[2] in _NEVER_LAST:
        return True
    if (first := after.split(maxsplit=1)[0]).islower():
        return first not in _OPENERS and not (first in _ASKS and after.endswith("?"))
    # A capital may open a name, if the line is as long as wrapped ones are and its writer uses full stops.
    return len(line) >= _WRAPPED_FROM and first.lower() not in _NEVER_A_NAME and "." in after


def _break_line(end: re.Match[str]) -> str:
    return end[1] + "\n"


def _spell_out(contraction: re.Match[str]) -> str:
    return " not" if contraction[0].endswith("t") else ""


def _pairs(word: str) -> list[str]:
    if len(word) < 3 or not is_cjk(word):
        return [word]
    return [word[start : start + 2] for start in range(len(word) - 1)]
