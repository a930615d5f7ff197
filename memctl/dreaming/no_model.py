"""Dreaming with no model: only what users explicitly say of themselves, or ask to have remembered.

The lines are provisional and the entries stay pending, so a model that is added later starts from the same place.
"""

from contextlib import suppress
from typing import cast

from memctl.dreaming.edits import add_line
from memctl.dreaming.known_facts import KnownFacts
from memctl.dreaming.statements import explicit_claims
from memctl.evidence import fact_rules
from memctl.evidence.extract import Refused
from memctl.evidence.fact_rules import Finding, conflicting_facts
from memctl.evidence.sources import sources_of
from memctl.index import Index
from memctl.records.facts import MEMORY, USER
from memctl.records.times import instant
from memctl.records.types import Entry
from memctl.workspace.change import Change


def explicit_findings(index: Index, entry_ids: list[str]) -> list[Finding]:
    """Find the users' explicit statements in these entries' messages."""
    findings = []
    for entry in cast(dict[str, Entry], index.records(entry_ids)).values():
        sources = sources_of(index, entry)
        among_people = len({message.get("name") for message in sources if message["role"] == "user"}) > 1
        for message in sources:
            claims = explicit_claims(message, to_assistant=not among_people)
            findings += [Finding.of(claim, entry["id"], [message]) for claim in claims]
    return sorted(findings, key=lambda finding: instant(finding.said))


def keep(findings: list[Finding], change: Change) -> None:
    """Add statements to the files as provisional lines."""
    known = KnownFacts(change.state)
    for finding in findings:
        if finding.source_message["id"] not in change.state.erased:
            with suppress(Refused):  # Repeats are the rule here, and not worth a line in the log.
                _keep(finding, known, change)


def _keep(finding: Finding, known: KnownFacts, change: Change) -> None:
    known.check_new(finding, provisional=True)
    earlier = conflicting_facts(finding, change.state)
    for old in earlier:
        fact_rules.check_correction(old, finding)
    is_personal = finding.kind == "identity" or (finding.kind == "preference" and not finding.project)
    file, project = (USER, None) if is_personal else (MEMORY, finding.project)
    fact = add_line(change, finding, file, project or "", project, {"provisional": True})
    for old in earlier:
        change.supersede(old.id, said=finding.said, evidence=finding.evidence, successor=fact.id)
