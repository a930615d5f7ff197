"""The entries of one project that are dreamed together, with their messages and the facts to review."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from memctl.evidence.chat_words import ChatWords
from memctl.evidence.doubts import SourceText
from memctl.evidence.fact_rules import Finding
from memctl.records.fold import State
from memctl.records.times import instant
from memctl.records.types import Message


@dataclass
class Batch:
    """Some entries, and what they rest on."""

    sources: dict[str, list[Message]] = field(default_factory=dict)  # By entry.
    findings: list[Finding] = field(default_factory=list)
    # What dream keeps of these chats with no model. The review sees these too, and they stay unless it deals with them.
    statements: list[Finding] = field(default_factory=list)
    _words: dict[frozenset[str], ChatWords] = field(default_factory=dict)

    @cached_property
    def messages(self) -> list[Message]:
        """All the entries' messages, each once."""
        return list({message["id"]: message for found in self.sources.values() for message in found}.values())

    def add(self, finding: Finding) -> None:
        """Add a finding. One that several chats show is reviewed once, on the latest of its most trusted words."""
        for place, known in enumerate(self.findings):
            if (known.text, known.project) == (finding.text, finding.project):
                other, best = sorted((known, finding), key=lambda one: (one.trust, instant(one.said)))
                self.findings[place] = replace(best, repeats=(*known.repeats, replace(other, repeats=())))
                return
        self.findings.append(finding)

    def words(self, finding: Finding) -> ChatWords:
        """Prepare the chats that a finding is from, for checking its words against."""
        chats = frozenset(one.source_message["conversation"] for one in (finding, *finding.repeats))
        if chats not in self._words:
            self._words[chats] = ChatWords([message for message in self.messages if message["conversation"] in chats])
        return self._words[chats]

    def beside_chats(self, state: State) -> SourceText:
        """Return where else a fact's names and numbers may come from: the files, and the undoubted facts."""
        lines = "\n".join(fact.text for fact in state.lines("live"))
        files = SourceText(lines)
        return SourceText("\n".join([lines, *(one.text for one in self.findings if not self.doubt(one, files))]))

    def doubt(self, finding: Finding, files: SourceText) -> str | None:
        """Say why code doubts a finding, or return None."""
        evidence = [item for one in (finding, *finding.repeats) for item in one.evidence]
        return self.words(finding).doubt(finding.text, evidence, files)
