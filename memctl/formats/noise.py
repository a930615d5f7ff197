"""Cutting out of a message what nobody said: reasoning, template tokens, injected context and memctl's own output."""

import json
import re

INTERNAL_CALL = "[memctl internal call]"
SUMMARY = "[Previous conversation summary]"


def tags(*names: str) -> re.Pattern[str]:
    """Finds where spans with these names open, unless the tag is being talked about, in backticks."""
    return re.compile(rf"<(?<!`<)({'|'.join(names)})(?: [^<>]{{0,500}})?>")


# Neither `#include <memory>` nor a machine's `<memory>2048</memory>` is a pack.
_PACK = re.compile(r"<(?<!`<)(?<!include <)(VM:CONTEXT|memory)>(?!\d)")
_ESCAPED_PACK = re.compile(r"&lt;(VM:CONTEXT|memory)&gt;")
_JSON_PACK = re.compile(r'\{\s*"memctl_pack"\s*:')
_INJECTED = tags("system-reminder", "hook_context", "ide_opened_file", "ide_selection")
_REASONING = tags("think", "thinking", "thought", "antThinking", r"thinking-content-\w{1,64}")
_REASONING_END = re.compile(r"^</think(?:ing)?>", re.M)
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_TEMPLATE_TOKEN = re.compile(
    r"<(?<!`<)(?:\|(?:im_start|start)\|>(?:assistant|user|system)?|\|start_header_id\|>\w{1,20}"
    r"|[|｜][\w▁]{1,30}[|｜]?>|channel\|?>|(?:start|end)_of_turn>)"
)


def cut_spans(text: str, opening: re.Pattern[str], closing: str = "</{}>") -> str:
    """Remove each span up to the nearest closing tag. One that is never closed stays."""
    kept, done, searches_left = [], 0, 20
    for found in opening.finditer(text):
        if found.start() < done:
            continue
        tag = closing.format(found[1])
        if (end := text.find(tag, found.end())) >= 0:
            kept.append(text[done : found.start()])
            done = end + len(tag)
        # A search that fails reads all the rest, so only a few may.
        elif not (searches_left := searches_left - 1):
            break
    return "".join(kept) + text[done:]


def without_injected(text: str) -> str:
    """Without the context that a host or memctl put in. Importing a pack would feed memory back into itself."""
    if "<" in text:
        text = cut_spans(cut_spans(text, _INJECTED), _PACK)
    if "&lt;" in text:
        text = cut_spans(text, _ESCAPED_PACK, "&lt;/{}&gt;")
    return _without_json_packs(text) if '"memctl_pack"' in text else text


def _without_json_packs(text: str) -> str:
    kept, done = [], 0
    while found := _JSON_PACK.search(text, done):
        try:
            _, end = json.JSONDecoder().raw_decode(text, found.start())
        except (ValueError, RecursionError):
            break
        kept.append(text[done : found.start()])
        done = end
    return "".join(kept) + text[done:]


def without_reasoning(reply: str) -> str:
    if "<" not in reply:
        return reply
    reply = cut_spans(reply.rpartition(_FINAL_CHANNEL)[2], _REASONING).lstrip()
    if _REASONING.match(reply):
        return ""
    # Some templates put the opening tag in the prompt, so the reply has only the closing one.
    return _TEMPLATE_TOKEN.sub("", _REASONING_END.split(reply, maxsplit=1)[-1])
