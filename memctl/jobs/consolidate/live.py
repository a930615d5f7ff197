"""Storing a live message list, so that what compress cuts from it can be found again."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from memctl.formats.chat import Chat, Source, Turn
from memctl.formats.messages import message_turns
from memctl.jobs.consolidate.batches import commit_messages
from memctl.jobs.consolidate.identity import Identities, as_messages, text_id
from memctl.jobs.consolidate.memos import load_memo, save_memo
from memctl.jobs.consolidate.tidy import label, tidy
from memctl.jobs.store import Store
from memctl.records.ids import make_id

_MEMO = "live.json"
_REMEMBERED = 500


def store_messages(
    store: Store, messages: Sequence[Mapping[str, Any]], *, source: str = "compress", project: str | None = None
) -> list[list[str]]:
    """Store OpenAI or Anthropic messages in one change, with system prompts and whole tool results.

    Gives the ids for each message: its speech and each of its calls and results have their own, and an empty one or
    an earlier summary has none. Pass the whole list each time; what an earlier call stored is not stored again.
    """
    origin = Source(source)
    groups = [tidy(message_turns(dict(message), origin, whole=True), whole=True) for message in messages]
    chat = Chat([turn for group in groups for turn in group], project=label(project or ""))
    if not chat.turns:
        return [[] for _ in messages]
    memo = load_memo(store, _MEMO)
    conversation, ids = _continued(store, chat.turns, memo) or Identities(store.index).identify(chat)
    known = store.index.known(ids)
    records = as_messages(chat, conversation, ids, label(source), store.now())
    if new := [record for record in records if record["id"] not in known]:
        commit_messages(store, new)
    memo[_mark(chat.turns[-1])] = conversation
    save_memo(store, _MEMO, dict(list(memo.items())[-_REMEMBERED:]))
    remaining = iter(ids)
    return [[next(remaining) for _ in group] for group in groups]


def _mark(turn: Turn) -> str:
    return make_id("", turn.role, turn.text)


def _continued(store: Store, turns: list[Turn], memo: dict[str, str]) -> tuple[str, list[str]] | None:
    """A compressed list has lost its opening, but it always keeps the message that was last when it was stored."""
    for end, turn in enumerate(turns, 1):
        if (conversation := memo.get(_mark(turn))) and (ids := _aligned(store, conversation, turns, end)):
            return conversation, ids
    return None


def _aligned(store: Store, conversation: str, turns: list[Turn], end: int) -> list[str] | None:
    """The ids, if the turns before `end` are what is left of this conversation. Those after it are new."""
    stored: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    messages = store.index.conversation(conversation)
    for message in messages:
        stored[message["role"], message["text"]].append(message["id"])
    repeats = Counter({key: len(ids) for key, ids in stored.items()})
    keys = [(turn.role, turn.text) for turn in turns]
    old = [stored[key].pop() if stored[key] else None for key in reversed(keys[:end])][::-1]
    # Only a tool's result may have been cut short since. One that was forgotten must not come back as new.
    altered = [turn for turn, id in zip(turns, old, strict=False) if not id and turn.role in ("user", "assistant")]
    if not messages or old[-1] != messages[-1]["id"]:
        return None
    if len(store.index.erased(text_id(conversation, turn, repeats[turn.role, turn.text]) for turn in altered)) < len(
        altered
    ):
        return None
    ids = []
    for turn, key, id in zip(turns, keys, old + [None] * (len(turns) - end), strict=True):
        ids.append(id or text_id(conversation, turn, repeats[key]))
        repeats[key] += not id
    return ids
