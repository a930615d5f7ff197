"""What a model is told before it reads some chats, so that it skips what is known and notices what recurs."""

from datetime import date

from memctl.base.text import one_line
from memctl.base.tokens import count_tokens
from memctl.index.scope import Scope
from memctl.language.own_words import own_sentences
from memctl.language.words import content_words
from memctl.records.facts import strongest_first
from memctl.records.fold import State
from memctl.records.types import Message
from memctl.store import Store

# Shares of the room.
_LINES, _PITFALLS, _DIRECTIONS = 0.7, 0.1, 0.2
_MOST_TOKENS = 5000
_WORDS_IN_COMMON = 2


def scope_of(store: Store, project: str | None) -> Scope:
    """Make the scope of a prompt about a project's chats, or about those of none."""
    return Scope(project, aliases=store.workspace.settings.project_aliases)


def background(store: Store, state: State, messages: list[Message], room: int) -> str:
    """Describe the memory of these messages' project, in no more than a quarter of a prompt's room."""
    scope, room = scope_of(store, messages[0].get("project")), min(_MOST_TOKENS, room // 4)
    hints = store.index.read(lambda reader: reader.briefed_hints(scope))
    own = {message["id"] for message in messages}
    requests = (message["text"] for message in messages if message["role"] == "user")
    said = [content_words(sentence) for request in requests for sentence in own_sentences(request)]
    earlier = (hint for hint in hints if hint.kind == "direction" and own.isdisjoint(hint.sources))
    alike = [hint.text for hint in earlier if _resembles(content_words(hint.text), said)]
    recurring = [hint.text for hint in hints if hint.kind == "pitfall"]
    sections = {
        "Memory so far": first_that_fit(_lines(state, scope, store.now().date()), int(_LINES * room)),
        "Failures that recur": first_that_fit(recurring, int(_PITFALLS * room)),
        "What the user said in other chats, not to be quoted": first_that_fit(alike, int(_DIRECTIONS * room)),
    }
    return "\n\n".join("\n".join([f"# {title}", *lines]) for title, lines in sections.items() if lines)


def first_that_fit(lines: list[str], tokens: int) -> list[str]:
    """Return as many of the lines, from the first, as fit in so many tokens."""
    for count, line in enumerate(lines):
        if (tokens := tokens - count_tokens(line + "\n")) < 0:
            return lines[:count]
    return lines


def _lines(state: State, scope: Scope, today: date) -> list[str]:
    """List who the user is, and then the strongest lines. A provisional one is still to be put in a model's words."""
    shown = (fact for fact in state.lines("live") if scope.shows(fact.project) and not fact.provisional)
    facts = sorted(strongest_first(shown, today), key=lambda fact: fact.kind != "identity")
    return [f"- {one_line(fact.head)}" for fact in facts]


def _resembles(words: set[str], sentences: list[set[str]]) -> bool:
    return any(len(words & sentence) >= _WORDS_IN_COMMON for sentence in sentences)
