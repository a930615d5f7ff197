"""How full MEMORY.md is, and the return of evicted facts that are in use."""

from memctl.base.tokens import count_tokens
from memctl.records.facts import Fact, is_due_back, is_evictable
from memctl.records.fold import State
from memctl.workspace.change import Change
from memctl.workspace.settings import Settings


def line_tokens(fact: Fact, settings: Settings) -> int:
    """Count the tokens of a fact's line."""
    return count_tokens(f"- {fact.text}\n", settings.encoding)


def load(state: State, settings: Settings) -> int:
    """The tokens in the lines that may be evicted."""
    return sum(line_tokens(fact, settings) for fact in state.lines("live") if is_evictable(fact))


def bring_back(change: Change) -> None:
    """Restore the evicted facts that are in use again."""
    for fact in change.state.lines("evicted"):
        if is_due_back(fact):
            change.restore(fact.id, "agent", reason="it is being used")
