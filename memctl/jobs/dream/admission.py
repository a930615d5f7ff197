"""Whether a finding may become a line, or end one. Pure: each check reads the state, and raises Refused."""

from functools import lru_cache

from memctl.jobs.dream.findings import Finding
from memctl.jobs.evidence import is_restatement
from memctl.jobs.extraction import Refused
from memctl.jobs.sources import Trust
from memctl.jobs.words import content_words
from memctl.records.facts import DOCUMENTS, Fact
from memctl.records.fold import State
from memctl.records.ids import fact_id, short
from memctl.records.strength import is_working
from memctl.records.times import instant
from memctl.text import normalise

# A rewording of a deleted line shares at least this much of its words. Refusing too much here loses only old news.
_REWORDING = 0.6
_normalised = lru_cache(maxsize=20_000)(normalise)  # Every finding is compared with every line.


def twin(text: str, state: State, *, provisional: bool = False) -> Fact | None:
    """The fact that already says this, in any file. A model may replace what a rule kept provisionally."""
    held = (fact for fact in state.lines("live", "evicted") if provisional or not fact.provisional or fact.pinned)
    return next((fact for fact in held if _says_the_same(text, fact.text)), None)


def check_new(finding: Finding, state: State, *, provisional: bool = False) -> None:
    if known := twin(finding.text, state, provisional=provisional):
        raise Refused(f"it duplicates {short(known.id)}")
    for id in (fact_id(file, finding.text) for file in DOCUMENTS):
        if id in state.erased and not _said_again(finding, state.erased[id]):
            raise Refused("it was forgotten, and the user has not said it again since")
    for fact in state.lines("retracted"):
        if _is_about_deleted(finding, fact) and not _said_again(finding, fact.ended):
            raise Refused(f"it was deleted as {short(fact.id)}, and the user has not said it again since")
    for fact in state.lines("superseded"):
        is_news = finding.trust >= Trust.FOREIGN and instant(finding.said) >= instant(fact.ended or fact.said)
        if _says_the_same(finding.text, fact.text) and not is_news:
            raise Refused(f"it was corrected as {short(fact.id)}, by a later statement")


def check_correction(old: Fact, finding: Finding) -> None:
    if old.pinned:
        raise Refused("the line is pinned")
    if old.by == "user" and finding.trust < Trust.USER:
        raise Refused("the user wrote that line, and only the user's own words can change it")
    if (old.protected or is_working(old)) and finding.trust < Trust.FOREIGN:
        raise Refused("that line changes only on trusted evidence, such as the user's own words")
    if instant(finding.said) < instant(old.said):
        raise Refused(f"an older statement ({finding.said[:10]}) cannot replace a newer one ({old.said[:10]})")
    if old.project and old.project != finding.project:
        raise Refused(f"the line belongs to the project {old.project}")


def is_about(old: Fact, finding: Finding) -> bool:
    """Whether a correction shares a subject with the line, beyond the name of who said it."""
    quotes = " ".join(item["quote"] for item in finding.evidence)
    shared = content_words(old.text) & content_words(f"{finding.text} {quotes}")
    return bool(shared - content_words(finding.witness.get("name", "")))


def _says_the_same(one: str, other: str) -> bool:
    return is_restatement(one, other) or _normalised(one) == _normalised(other)


def _is_about_deleted(finding: Finding, deleted: Fact) -> bool:
    if {item["id"] for item in finding.evidence} & {item["id"] for item in deleted.evidence}:
        return True
    new, old = content_words(finding.text), content_words(deleted.text)
    return _says_the_same(finding.text, deleted.text) or (bool(old) and len(new & old) >= _REWORDING * len(new | old))


def _said_again(finding: Finding, since: str | None) -> bool:
    return finding.trust == Trust.USER and instant(finding.said) > instant(since or finding.said)
