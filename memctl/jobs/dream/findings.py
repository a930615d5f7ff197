"""A checked claim, with who said it and when."""

from dataclasses import dataclass, replace
from typing import Any

from memctl.jobs.claims.extraction import Refused
from memctl.jobs.claims.sources import Trust, trust_in, witness
from memctl.records.facts import MEMORY
from memctl.records.shapes import Claim, Evidence, Message
from memctl.records.strength import EVERGREEN_IMPORTANCE, is_standing


@dataclass(frozen=True)
class Finding:
    text: str
    kind: str
    importance: int
    evidence: list[Evidence]
    entry: str
    witness: Message

    @classmethod
    def of(cls, claim: Claim, entry: str, sources: list[Message]) -> "Finding":
        evidence = claim["evidence"]
        return cls(claim["text"], claim["kind"], claim["importance"], evidence, entry, witness(evidence, sources))

    @property
    def said(self) -> str:
        return self.witness["at"]

    @property
    def quotes(self) -> str:
        return "\n".join(item["quote"] for item in self.evidence)

    @property
    def project(self) -> str | None:
        return self.witness.get("project")

    @property
    def trust(self) -> Trust:
        return trust_in(self.witness)

    def admitted_to(self, file: str) -> "Finding":
        """Hearsay may be noted as an ordinary fact, but never reaches what goes into every pack."""
        if self.trust >= Trust.FOREIGN:
            return self
        if file != MEMORY:
            raise Refused(f"{file} changes only on trusted evidence, such as the user's own words")
        if is_standing(self.text):
            raise Refused("a standing rule needs trusted evidence, such as the user's own words")
        return replace(self, kind="fact", importance=min(self.importance, EVERGREEN_IMPORTANCE - 1))

    def details(self) -> dict[str, Any]:
        """What an `add` event says of it."""
        own = {"text": self.text, "kind": self.kind, "importance": self.importance, "evidence": self.evidence}
        return own | {"said": self.said, "entry": self.entry}
