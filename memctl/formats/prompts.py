"""What programs put in the user's turn in any format: other plugins' recalled text, and tools' output."""

import re

from memctl.base.model_markup import cut_spans
from memctl.formats.chat import Chat, RawMessage
from memctl.formats.notices import is_automatic

# A plugin names its block after itself or its job: `relevant-memories`, `hindsight_memories`, `supermemory-context`.
# It is the name's compound form that sets it apart from the `<context>` that people write.
_RECALLED = re.compile(
    r"^[ \t]*<((?=[\w:-]{0,40}(?:memor(?:y|ies)|recall|mem0|[_-]context\b))(?:[A-Za-z0-9]+[_:-][\w:-]{1,40}|memories))"
    r"(?: [^<>\n]{0,500})?>",
    re.M | re.I,
)
_TOOL_OUTPUT = re.compile(
    r"\s*(?:<(?:returncode|tool[_-](?:response|result|output)s?|function_(?:results?|response)|observation)[ >]"
    r"|OBSERVATION:|EXECUTION RESULT of \[|\[Tool [Rr]esult|exitcode: -?\d+ \(execution )"
)


def keep_only_typed(chat: Chat) -> None:
    """Cut recalled text out of the user's messages, and take the role from those that hold nothing else.

    A chat in which no prompt is left to the user is marked as a script's.
    """
    for message in chat.messages:
        if message.role != "user":
            continue
        text = message.stored_text or message.text
        if _TOOL_OUTPUT.match(text) or is_automatic(text):
            message.disown()
        else:
            store_typed(message, without_recalled(text))
    prompts = [one for one in chat.messages if "user" in (one.role, one.former_role) and one.text and not one.dropped]
    chat.is_scripted |= bool(prompts) and all(prompt.role != "user" for prompt in prompts)


def without_recalled(text: str) -> str:
    """Remove the blocks that memory plugins add to a prompt."""
    return cut_spans(text, _RECALLED) if "<" in text else text


def store_typed(message: RawMessage, typed: str) -> None:
    """Store only this part of a user's message. If it is empty, the message is not the user's at all."""
    if typed.strip() == (message.stored_text or message.text).strip():
        return
    if typed.strip():
        message.stored_text = typed.strip()
    else:
        message.disown()
