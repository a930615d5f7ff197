"""What Anthropic's API demands of a list whose earlier part has changed.

- On current models, a thinking block is refused if anything before it has changed.
- A compaction block must open the conversation.
- A system message must follow a user turn, come last or before an assistant turn, and not touch another.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from itertools import takewhile

from memctl.compression.messages import THINKING, ListItem, read_item
from memctl.compression.tokens import MESSAGE_TOKENS, Count
from memctl.formats.fields import Json, mapping, string

_CLAUDE = re.compile(r"claude|opus|sonnet|haiku|fable|mythos", re.IGNORECASE)
_VERSION = re.compile(r"[-_ ](\d\d?)(?:[-.](\d\d?))?(?!\d)")
_OWN_BLOCKS = ("tool_use", "tool_result", "compaction", *THINKING)


class AnthropicRules:
    """The changes that keep one request valid. They leave a list in another form as it is."""

    def __init__(self, body: Json, items: list[ListItem], count: Count) -> None:
        self._items, self._count = items, count
        self._drops_thinking = _binds_thinking(body)
        self._moves_system = "input" not in body and _is_anthropic(items) and _system_is_well_placed(items)
        self._opening = sum(1 for _ in takewhile(lambda item: item.role == "system", items))

    def before_planning(self) -> list[ListItem]:
        """Give the items without the thinking that cannot stay, and without what the model no longer sees."""
        start = max((item.position for item in self._items if item.holds_compaction), default=0)
        last_user = max((item.position for item in self._items if item.role == "user"), default=0)
        items = []
        for item in self._items:
            if self._is_movable(item):
                if item.message.get("clear_at") != "next_user_message" or item.position > last_user:
                    items.append(replace(item, tokens=item.tokens + MESSAGE_TOKENS))  # Joining it may add a block.
            elif (item.position >= start or item.role == "system") and (plain := self._without_thinking(item)):
                items.append(plain)
        return items

    def with_opening_restored(self, kept: list[ListItem], planned: list[ListItem], spare: int) -> list[ListItem]:
        """Put the thinking back into the messages before the first change, as far as `spare` tokens allow."""
        restored = list(kept)
        for position, (item, plain, original) in enumerate(zip(kept, planned, self._items, strict=False)):
            spare -= original.tokens - item.tokens
            if item is not plain or item.position != position or (spare < 0 and original.tokens > item.tokens):
                break
            restored[position] = original
        return restored

    def with_system_placed(self, items: list[ListItem]) -> list[ListItem]:
        """Move each system message that has lost its neighbours to the next valid place, joining those that meet."""
        turns = [item for item in items if not self._is_movable(item)]
        roles = [item.role for item in turns] + ["assistant"]
        places = [place for place in range(1, len(roles)) if roles[place - 1 : place + 1] == ["user", "assistant"]]
        if not places:
            return items
        groups, place = defaultdict(list), 0
        for item in items:
            if self._is_movable(item):
                groups[places[min(bisect_left(places, place), len(places) - 1)]].append(item)
            else:
                place += 1
        for place, group in sorted(groups.items(), reverse=True):
            turns.insert(place, read_item(group[-1].position, _joined(group), self._count))
        return turns

    def _is_movable(self, item: ListItem) -> bool:
        return self._moves_system and item.role == "system" and item.position >= self._opening

    def _without_thinking(self, item: ListItem) -> ListItem | None:
        """Remove a message's thinking blocks, if the model requires it. None if the message holds nothing else."""
        has_blocks = any(block.get("type") in THINKING for block in item.blocks)
        if not self._drops_thinking or not (has_blocks or item.message.get("thinking_blocks")):
            return item
        # litellm carries the blocks under this key in the OpenAI form.
        message = {key: value for key, value in item.message.items() if key != "thinking_blocks"}
        if has_blocks:
            message["content"] = [block for block in message["content"] if mapping(block).get("type") not in THINKING]
        plain = read_item(item.position, message, self._count)
        return plain if message.get("content") or plain.calls else None


def _binds_thinking(body: Json) -> bool:
    """Whether the model ties a thinking block to all before it. With no model named, a current one is assumed."""
    model, thinking = string(body.get("model")), mapping(body.get("thinking"))
    if not (name := _CLAUDE.search(model)):
        # Only older models take a fixed thinking budget, and they want a tool loop's first block back.
        return "block_binding" in thinking or not (model or thinking.get("type") == "enabled")
    version = _VERSION.search(model, name.end())
    first_bound = (5, 1) if re.search("fable|mythos", model, re.IGNORECASE) else (5, 5)
    return not version or (int(version[1]), int(version[2] or 0)) >= first_bound


def _is_anthropic(items: list[ListItem]) -> bool:
    """Whether the list may be meant for Anthropic. Plain text under the roles user and assistant suits both."""
    if any(item.kind or item.role == "tool" or item.message["role"] == "developer" for item in items):
        return False
    opens_with_system = bool(items) and items[0].role == "system"
    return not opens_with_system or any(block.get("type") in _OWN_BLOCKS for item in items for block in item.blocks)


def _system_is_well_placed(items: list[ListItem]) -> bool:
    roles = [item.role for item in items] + ["assistant"]
    opening = next(place for place, role in enumerate(roles) if role != "system")
    inner = (place for place in range(opening, len(items)) if roles[place] == "system")
    return all((roles[place - 1], roles[place + 1]) == ("user", "assistant") for place in inner)


def _joined(group: list[ListItem]) -> Json:
    """Make one system message of several. It never expires, since the earlier ones did not."""
    if len(group) == 1:
        return group[0].message
    message = {key: value for item in group for key, value in item.message.items() if key != "clear_at"}
    contents = [item.message["content"] for item in group if item.message.get("content")]
    if all(isinstance(content, str) for content in contents):
        # A reminder that was repeated is said once, in its last place.
        return message | {"content": "\n\n".join(reversed(dict.fromkeys(reversed(contents)))) or []}
    lists = ([{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents)
    return message | {"content": [block for blocks in lists for block in blocks]}
