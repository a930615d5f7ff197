"""Checking a model's summary against its sources. It has no quotes, so this catches only what comes from nowhere."""

import re

from memctl.evidence.doubts import SourceText, invented_detail, terms
from memctl.language.words import sentences
from memctl.llm import BadReply

_MARKER = re.compile(r"^\s*(?:[-*]|\d+[.)]) ")
_LABEL = re.compile(r"^(?:#+ [^\d\n]{0,40}$|\W{0,2}[^\W\d]+(?: [^\W\d]+){0,2}\**:\**(?: |$))")
_LEAST_SHARE_OF_A_SENTENCE, _LEAST_SHARE_OF_ALL = 0.25, 0.5
# The longer the source, the more words it has in common with any notice, so the more a summary must have.
_SOURCE_TERMS_FOR_EACH, _MOST_TERMS_NEEDED = 50, 10


def checked_summary(summary: str, source: str) -> str:
    """Return the summary less each sentence with a name or number from nowhere, or with nothing from the source.

    Raises BadReply if what is left has little to do with the source, as when a program printed an error notice.
    """
    known = SourceText(f"{source}\nuser assistant")
    lines, claimed, shared = [], set[str](), set[str]()
    for line in summary.splitlines():
        text = _LABEL.sub("", _MARKER.sub("", line))
        kept = borne_out(text, known)
        claimed |= terms(text)
        shared |= known.shared(terms(kept))
        if kept or not text.strip():
            lines.append(line.removesuffix(text) + kept)
    needed = min(_MOST_TERMS_NEEDED, 1 + len(terms(source)) // _SOURCE_TERMS_FOR_EACH)
    if len(shared) < max(needed, _LEAST_SHARE_OF_ALL * len(known.shared(claimed) | terms("\n".join(lines)))):
        raise BadReply("The model's summary has little to do with its sources.")
    return "\n".join(dict.fromkeys(lines)).strip()


def borne_out(text: str, source: SourceText) -> str:
    """Return a short text less each sentence with a name or number from nowhere, or with little from the source."""
    return " ".join(sentence for sentence in sentences(text) if _is_borne_out(sentence, source))


def _is_borne_out(sentence: str, source: SourceText) -> bool:
    return source.share_of(sentence) >= _LEAST_SHARE_OF_A_SENTENCE and not invented_detail(sentence, [source])
