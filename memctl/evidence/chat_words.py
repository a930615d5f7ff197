"""Code's doubts about a fact, from comparing its words with those of its chat."""

from functools import cached_property
from itertools import pairwise

from memctl.evidence.doubts import SourceText, invented_detail, terms
from memctl.evidence.quotes import spoken
from memctl.language.triggers import split_triggers
from memctl.language.words import sentences
from memctl.records.times import day_of
from memctl.records.types import Evidence, Message

# Every fact may name its speaker by the label that the model saw.
_LABELS = "user assistant"
# In a long chat almost any word occurs somewhere, so only so many messages each side of a quote count.
_REACH = 10
# The share of a fact's terms that must be in the chat, if some are in its quotes and if none are.
_LEAST_SHARE, _LEAST_SHARE_BESIDE_QUOTES = 0.15, 0.35


class ChatWords:
    """One chat, prepared for checking many facts."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages
        self._speech = [message for message in messages if message["role"] in ("user", "assistant")]

    def doubt(self, text: str, evidence: list[Evidence], known: SourceText) -> str | None:
        """Say why a fact may be invented, or return None. Its names and numbers may also come from `known`."""
        text, cited = split_triggers(text)[0], {item["id"] for item in evidence}
        if not (places := [place for place, message in enumerate(self._speech) if message["id"] in cited]):
            return None  # It rests on two calls, against which it has been checked.
        quotes = "\n".join(item["quote"] for item in evidence)
        sources, day = [self._said, self._shown, known], day_of(self._speech[places[-1]]["at"])
        if detail := invented_detail(text, sources, quotes=quotes, year=day.year):
            return f"{detail} is nowhere in its chat"
        near = self._speech[max(0, places[0] - _REACH) : places[-1] + _REACH + 1]
        own = terms(text) - terms(_LABELS)
        share = _LEAST_SHARE if SourceText(quotes).shared(own) else _LEAST_SHARE_BESIDE_QUOTES
        if len(SourceText("\n".join(map(_with_labels, near))).shared(own)) < share * len(own):
            return "it has almost no words in common with its chat"
        return None

    def repeats_tool_output(self, text: str, answer: Message) -> bool:
        """Whether most of a text's words are not the user's, but stood together in a tool's output just before."""
        before = self._messages[: self._messages.index(answer)]
        start = max((place for place, message in enumerate(before) if message["role"] == "user"), default=0)
        output = (one["text"] for one in before[start:] if one["role"] == "tool" and "action" not in one)
        own = terms(split_triggers(text)[0]) - terms(_LABELS)
        typed = SourceText(
            "\n".join(message["text"] for message in [*before[start : start + 1], answer] if _is_user(message))
        )
        # Long output has most ordinary words somewhere.
        passages = (" ".join(pair) for text in output for pair in pairwise([*sentences(text), ""]))
        others = own - typed.shared(own)
        return any(2 * len(SourceText(passage).shared(others)) > len(own) for passage in passages)

    @cached_property
    def _said(self) -> SourceText:
        return SourceText("\n".join(map(spoken, self._speech)))

    @cached_property
    def _shown(self) -> SourceText:
        """All else that the model saw or could have seen: the tools' text, and the labels, projects and weekdays."""
        tools = [one for one in self._messages if one["role"] == "tool"]
        work = [text for one in tools for text in (one["text"], one.get("command", ""), *one.get("paths", []))]
        labels = {f"{one.get('name', '')} {one.get('project', '')} {day_of(one['at']):%A %B}" for one in self._speech}
        return SourceText("\n".join([_LABELS, *sorted(labels), *work]))


def _is_user(message: Message) -> bool:
    return message["role"] == "user"


def _with_labels(message: Message) -> str:
    return f"{message.get('project', '')} {spoken(message)}"
