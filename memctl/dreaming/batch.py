"""The entries that are dreamed together, with their messages and the facts to review."""

from dataclasses import dataclass, field
from functools import cached_property

from memctl.evidence.chat_words import ChatWords
from memctl.evidence.doubts import SourceText
from memctl.evidence.fact_rules import Finding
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

    def beside_chats(self, state: State) -> SourceText:
        """Return where else a fact's names and numbers may come from: the files, and the undoubted facts."""
        lines = "\n".join(fact.text for fact in state.lines("live"))
        files = SourceText(lines)
        return SourceText("\n".join([lines, *(one.text for one in self.findings if not self.doubt(one, files))]))

    def doubt(self, finding: Finding, files: SourceText) -> str | None:
        """Say why code doubts a finding, or return None."""
        return self.words[finding.entry].doubt(finding.text, finding.evidence, files)
