"""The entries that are dreamed together, with their messages and the facts to review."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from memctl.base.text import normalise
from memctl.evidence.chat_words import ChatWords
from memctl.evidence.doubts import Source
from memctl.evidence.extract import quoted
from memctl.evidence.fact_rules import Finding
from memctl.evidence.proposals import Quote
from memctl.evidence.sources import source_message
from memctl.language.words import content_words
from memctl.records.facts import DEFAULT_IMPORTANCE
from memctl.records.fold import State
from memctl.records.types import Message


@dataclass
class Batch:
    """Some entries, and what they rest on."""

    sources: dict[str, list[Message]] = field(default_factory=dict)  # By entry.
    findings: list[Finding] = field(default_factory=list)
    # What dream keeps of these chats with no model. The review sees these too, and they stay unless it deals with them.
    statements: list[Finding] = field(default_factory=list)

    @cached_property
    def messages(self) -> list[Message]:
        """All the entries' messages, each once."""
        return list({message["id"]: message for found in self.sources.values() for message in found}.values())

    @cached_property
    def words(self) -> dict[str, ChatWords]:
        """Each entry's chat, for checking a fact's words against."""
        return {entry: ChatWords(messages) for entry, messages in self.sources.items()}

    def beside_chats(self, state: State) -> Source:
        """Return where else a fact's names and numbers may come from: the files, and the undoubted facts."""
        lines = "\n".join(fact.text for fact in state.lines("live"))
        files = Source(lines)
        return Source("\n".join([lines, *(one.text for one in self.findings if not self.doubt(one, files))]))

    def doubt(self, finding: Finding, files: Source) -> str | None:
        """Say why code doubts a finding, or return None."""
        return self.words[finding.entry].doubt(finding.text, finding.evidence, files)

    def finding(self, text: str, quote: Quote | None) -> Finding:
        """Return the finding for an edit that has no number. The closest extracted fact gives kind and importance."""
        same = [one for one in self.findings if normalise(one.text) == normalise(text)]
        if same and not quote:
            return same[-1]
        # A short quote may be in several chats, so look first where the fact was found.
        for known in same[::-1]:
            quotes = [quote] if isinstance(quote, str) else quote or []
            if set(map(normalise, quotes)) == {normalise(item["quote"]) for item in known.evidence}:
                return known
        evidence = quoted(quote, self.messages, text)
        message = source_message(evidence, self.messages)
        related = [one for one in self.findings if one.source_message["id"] == message["id"]]
        if closest := max(related, key=lambda one: len(content_words(one.text) & content_words(text)), default=None):
            return replace(closest, text=text, evidence=evidence)
        entry = next(entry for entry, found in self.sources.items() if message in found)
        return Finding(text, "fact", DEFAULT_IMPORTANCE, evidence, entry, message)
