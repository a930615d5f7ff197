"""A claim with who said it and when, and what that allows it to change. Each check raises Refused."""

import re
from dataclasses import dataclass, replace
from itertools import product

from memctl.base.text import normalise
from memctl.evidence.extract import Refused
from memctl.evidence.sources import Trust, source_message, trust_in
from memctl.language.rules import is_standing
from memctl.language.words import content_words
from memctl.records.events import FactDetails
from memctl.records.facts import EVERGREEN_IMPORTANCE, MEMORY, Fact, is_working
from memctl.records.times import instant
from memctl.records.types import Claim, Evidence, Message


class Outdated(Refused):
    """The line was said later than what would replace it."""


@dataclass(frozen=True)
class Finding:
    """A claim whose quotes were found, with its entry and the message that it stands or falls by."""

    text: str
    kind: str
    importance: int
    evidence: list[Evidence]
    entry: str
    source_message: Message
    until: str | None = None
    is_unapproved: bool = False  # The review says that the user neither said nor approved it, whoever is quoted.
    repeats: tuple["Finding", ...] = ()  # The same, as it was found in other chats.

    @classmethod
    def of(cls, claim: Claim, entry: str, sources: list[Message]) -> "Finding":
        """Make the finding for one of an entry's claims."""
        evidence = claim["evidence"]
        message = source_message(evidence, sources)
        return cls(claim["text"], claim["kind"], claim["importance"], evidence, entry, message, claim.get("until"))

    @classmethod
    def of_line(cls, fact: Fact, entry: str, sources: list[Message]) -> "Finding":
        """Make the finding that a line came from."""
        message = source_message(fact.evidence, sources)
        return cls(fact.text, fact.kind, fact.importance, fact.evidence, entry, message, fact.until)

    @property
    def said(self) -> str:
        """When it was said."""
        return self.source_message["at"]

    @property
    def quotes(self) -> str:
        """Its quotes, one a line."""
        return "\n".join(item["quote"] for item in self.evidence)

    @property
    def project(self) -> str | None:
        """The project in which it was said."""
        return self.source_message.get("project")

    @property
    def trust(self) -> Trust:
        """How far its source is trusted. The review can lower that, and never raise it."""
        trust = trust_in(self.source_message)
        return min(trust, Trust.HEARSAY) if self.is_unapproved and trust == Trust.USER else trust

    def file_for(self, wanted: str) -> str:
        """Keep a line that names its project out of the files that hold everywhere."""
        name = normalise((self.project or "").rpartition("/")[2])
        return MEMORY if name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", normalise(self.text)) else wanted

    def admitted_to(self, file: str) -> "Finding":
        """Return the finding as it may enter a file. Hearsay never reaches what goes into every pack."""
        if self.trust >= Trust.FOREIGN:
            return self
        if file != MEMORY:
            raise Refused(f"{file} changes only on trusted evidence, such as the user's own words")
        if is_standing(self.text):
            raise Refused("a standing rule needs trusted evidence, such as the user's own words")
        return replace(self, kind="fact", importance=min(self.importance, EVERGREEN_IMPORTANCE - 1))

    def is_for_every_pack(self, file: str) -> bool:
        """Whether, as a line of that file, it would join the working set."""
        return is_working(Fact("", file, self.text, "", "", "model", kind=self.kind, importance=self.importance))

    def details(self) -> FactDetails:
        """Return what an `add` event says of it."""
        own: FactDetails = {"kind": self.kind, "importance": self.importance, "evidence": self.evidence}
        return own | {"said": self.said, "entry": self.entry, "until": self.until}


def check_correction(old: Fact, finding: Finding) -> None:
    """Raise Refused unless the finding may end that line."""
    if instant(finding.said) < instant(old.said):
        raise Outdated(f"an older statement ({finding.said[:10]}) cannot replace a newer one ({old.said[:10]})")
    if old.by == "user" and finding.trust < Trust.USER:
        raise Refused("the user wrote that line, and only the user's own words can change it")
    if (old.protected or is_working(old)) and finding.trust < Trust.FOREIGN:
        raise Refused("that line changes only on trusted evidence, such as the user's own words")
    if old.pinned:
        raise Refused("the line is pinned")
    if old.project and old.project != finding.project:
        raise Refused(f"the line belongs to the project {old.project}")


def rests_on_same_words(text: str, evidence: list[Evidence], other: Fact | Finding) -> bool:
    """Whether two facts come from one part of one message. Its other sentences are other evidence."""
    for ours, theirs in product(evidence, other.evidence):
        if ours["id"] == theirs["id"]:
            shorter, longer = sorted((normalise(ours["quote"]), normalise(theirs["quote"])), key=len)
            if shorter in longer or content_words(text) & content_words(other.text) & content_words(theirs["quote"]):
                return True
    return False
