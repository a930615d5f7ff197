"""Whether a finding is new: not in the files already, and not something that was deleted, corrected or forgotten."""

from collections import defaultdict
from itertools import islice

from memctl.evidence.doubts import details
from memctl.evidence.extract import Refused
from memctl.evidence.fact_rules import Finding, rests_on_same_words
from memctl.evidence.restatement import restatement_key
from memctl.evidence.sources import Trust
from memctl.language.triggers import split_triggers
from memctl.language.words import content_words
from memctl.records.facts import DOCUMENTS, Fact
from memctl.records.fold import State
from memctl.records.ids import fact_id, short
from memctl.records.times import instant

# A rewording of a deleted line shares this much of its words, or half if it has the same names and numbers.
# Refusing too much here loses only old news, since the user's later words always pass.
_REWORDING, _REWORDING_WITH_SAME_DETAILS = 0.6, 0.5


class Duplicate(Refused):
    """A line says the same already."""

    def __init__(self, fact: Fact) -> None:
        super().__init__(f"it duplicates {short(fact.id)}")


class KnownFacts:
    """The lines of a state, indexed so that a check does not read them all. It follows the state as facts are added."""

    def __init__(self, state: State) -> None:
        self._state, self._indexed = state, 0
        self._by_key: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        self._by_message: defaultdict[str, list[str]] = defaultdict(list)
        self._deleted_by_word: defaultdict[str, list[str]] = defaultdict(list)

    def find_duplicate(self, text: str, project: str | None, *, provisional: bool = False) -> Fact | None:
        """Return the fact that already says this for the project. A provisional line counts only if asked for."""
        for fact in self._restatements(text, project):
            if fact.status in ("live", "evicted") and (provisional or not fact.provisional or fact.pinned):
                return fact
        return None

    def check_new(self, finding: Finding, *, provisional: bool = False, replacing: Fact | None = None) -> None:
        """Raise Refused unless the finding may become a line."""
        state = self._state
        known = self.find_duplicate(finding.text, finding.project, provisional=provisional)
        if known and known is not replacing:
            raise Duplicate(known)
        for fact in self.from_same_messages(finding):
            if (
                fact.status == "live"
                and not fact.provisional
                and fact is not replacing
                and _adds_nothing(finding, fact)
            ):
                raise Duplicate(fact)
            if fact.status == "retracted" and rests_on_same_words(finding.text, finding.evidence, fact):
                raise _deleted(fact)
        for id in (fact_id(file, finding.text) for file in DOCUMENTS):
            if id in state.erased and not _said_again(finding, state.erased[id]):
                raise Refused("it was forgotten, and the user has not said it again since")
        for fact in self._deleted_in_other_words(finding.text):
            if not _said_again(finding, fact.ended):
                raise _deleted(fact)
        for fact in self._restatements(finding.text, finding.project):
            is_news = finding.trust >= Trust.FOREIGN and instant(finding.said) >= instant(fact.ended or fact.said)
            if fact.status == "superseded" and not is_news:
                raise Refused(f"it was corrected as {short(fact.id)}, by a later statement")

    def from_same_messages(self, finding: Finding) -> list[Fact]:
        """Return the lines, live or not, that quote one of the finding's messages."""
        self._catch_up()
        ids = dict.fromkeys(id for item in finding.evidence for id in self._by_message[item["id"]])
        return [self._state.facts[id] for id in ids]

    def _restatements(self, text: str, project: str | None) -> list[Fact]:
        self._catch_up()
        facts = (self._state.facts[id] for id in self._by_key[restatement_key(_said(text))])
        return [fact for fact in facts if not fact.project or not project or fact.project == project]

    def _deleted_in_other_words(self, text: str) -> list[Fact]:
        same = [fact for fact in self._restatements(text, None) if fact.status == "retracted"]
        # A line with half of these words must have one of the rarer half.
        words = sorted(content_words(_said(text)), key=lambda word: (len(self._deleted_by_word[word]), word))
        ids = dict.fromkeys(id for word in words[: len(words) // 2 + 1] for id in self._deleted_by_word[word])
        similar = (self._state.facts[id] for id in ids)
        return same + [
            fact for fact in similar if fact.status == "retracted" and _is_rewording(_said(text), _said(fact.text))
        ]

    def _catch_up(self) -> None:
        """A dictionary keeps its order, so the facts that are not indexed yet are its last ones."""
        facts = self._state.facts
        for fact in reversed(list(islice(reversed(facts.values()), len(facts) - self._indexed))):
            if fact.is_skill:
                continue
            self._by_key[restatement_key(_said(fact.text).removesuffix(f" ({fact.project})"))].append(fact.id)
            for item in fact.evidence:
                self._by_message[item["id"]].append(fact.id)
            for word in content_words(fact.text) if fact.status == "retracted" else ():
                self._deleted_by_word[word].append(fact.id)
        self._indexed = len(facts)


def _said(line: str) -> str:
    """Another trigger does not make another fact."""
    return split_triggers(line)[0]


def _deleted(fact: Fact) -> Refused:
    return Refused(f"it was deleted as {short(fact.id)}, and the user has not said it again since")


def _adds_nothing(finding: Finding, fact: Fact) -> bool:
    """Whether it only rearranges, or shortens, what was taken from the same quote."""
    has_same_quote = any(item in fact.evidence for item in finding.evidence)
    return has_same_quote and set(restatement_key(_said(finding.text))) <= set(restatement_key(fact.text))


def _is_rewording(text: str, deleted: str) -> bool:
    ours, theirs = details(text), details(deleted)
    if ours - theirs and theirs - ours:  # Another number or name in its place makes it a correction.
        return False
    new, old = content_words(text), content_words(deleted)
    share = _REWORDING_WITH_SAME_DETAILS if ours and ours == theirs else _REWORDING
    return len(new & old) >= share * len(new | old)


def _said_again(finding: Finding, since: str | None) -> bool:
    return finding.trust == Trust.USER and instant(finding.said) > instant(since or finding.said)
