"""Finding the one record that the user means."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from memctl.base.errors import MemctlError
from memctl.base.text import normalise, shorten
from memctl.records.facts import Fact
from memctl.records.ids import looks_like_id, short

if TYPE_CHECKING:
    from memctl.records.fold import State


def one_id(prefix: str, candidates: Iterable[str], *, see: str = "memctl search") -> str:
    """Find the one id that starts with a prefix. Raises if there is none, or several."""
    found = sorted({id for id in candidates if id.startswith(prefix.lower())}) if prefix else []
    if not found:
        raise MemctlError(f"Nothing has the id {shorten(prefix, 60)!r}.", fix=f"`{see}` shows ids.")
    if len(found) > 1:
        raise MemctlError(f"{prefix!r} starts {len(found)} ids.", fix=f"Give more of it: {', '.join(found[:5])}")
    return found[0]


def one_fact(state: "State", wanted: str) -> Fact:
    """Find the one fact that a text means. Raises if there is none, or several."""
    return only_fact(matching_facts(state.facts, wanted), wanted)


def matching_facts(facts: Mapping[str, Fact], wanted: str) -> list[Fact]:
    """Find facts by an id, a whole text, or a part of one. Lines that are in the files come first."""
    if looks_like_id(wanted) and any(id.startswith(wanted) for id in facts):
        return [facts[one_id(wanted, facts)]]
    key = normalise(wanted).removeprefix("- ")
    holding = [fact for fact in facts.values() if key and key in normalise(fact.text)]
    exact = [
        fact
        for fact in holding
        if key in (normalise(fact.text), normalise(fact.text.removesuffix(f" ({fact.project})")))
    ]
    return [fact for fact in exact or holding if fact.status == "live"] or exact or holding


def only_fact(found: list[Fact], wanted: str) -> Fact:
    """Take the one fact that a text matched, or raise."""
    if not found:
        raise MemctlError(f"No fact matches {shorten(wanted, 60)!r}.", fix="Find it with `memctl search`.")
    if len(found) > 1:
        listed = "".join(f"\n  {short(fact.id)}  {shorten(fact.text, 90)}" for fact in found[:10])
        raise MemctlError(f"{len(found)} facts match {shorten(wanted, 60)!r}.", fix=f"Name one by its id:{listed}")
    return found[0]
