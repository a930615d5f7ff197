"""Reading a message in the OpenAI or the Anthropic form, or an item of OpenAI's Responses API."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from memctl.base.errors import MemctlError
from memctl.compression.tokens import Count, message_tokens, strings
from memctl.formats.content import is_call, is_result
from memctl.formats.fields import Json, first, mapping, mappings, string
from memctl.formats.noise import SUMMARY

THINKING = ("thinking", "redacted_thinking")

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# Responses items, as in the SDK's ResponseInputItemParam. One of any other type is never cut.
_ANSWERED = (
    "function", "custom_tool", "computer", "shell", "local_shell", "apply_patch", "clock",
    "video_metadata", "video_read",
)  # fmt: skip
_HOSTED = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
_CALLS = {f"{tool}_call" for tool in (*_ANSWERED, *_HOSTED, "tool_search")} | {"program", "mcp_approval_request"}
_OUTPUTS = {f"{tool}_call_output" for tool in _ANSWERED}
_OUTPUTS |= {"tool_search_output", "program_output", "mcp_approval_response"}
_NOT_ARGUMENTS = ("type", "id", "call_id", "name", "status", "result", "fingerprint")


class ListedCall(NamedTuple):
    """A call to a tool."""

    id: str | None  # None when the provider ran the tool, and no result follows.
    name: str
    arguments: object


class ListedResult(NamedTuple):
    """What a tool returned."""

    call: str
    text: str
    is_error: bool
    holder: Json  # The block or the message whose content it is.


@dataclass
class ListItem:
    """One entry of the list."""

    position: int
    message: Json
    role: str  # A Responses item that is neither the model's nor a tool's counts as "system".
    tokens: int
    kind: str = ""  # The type of a Responses item that is not a message.
    speech: str = ""
    calls: list[ListedCall] = field(default_factory=list)
    results: list[ListedResult] = field(default_factory=list)
    thinks: bool = False

    @property
    def is_summary(self) -> bool:
        """Whether an earlier compression wrote it."""
        return self.role == "user" and not self.results and self.speech.startswith(SUMMARY)

    @property
    def is_request(self) -> bool:
        """Whether the user speaks here. In the Anthropic form, tools answer under the user's role too."""
        return self.role == "user" and not self.is_summary and bool(self.speech or not self.results)

    @property
    def blocks(self) -> list[Json]:
        """Its content blocks."""
        return mappings(self.message.get("content"))

    @property
    def holds_compaction(self) -> bool:
        """Whether it has the summary that Anthropic's API wrote of all that came before."""
        return any(block.get("type") == "compaction" and block.get("content") for block in self.blocks)

    @property
    def texts(self) -> list[str]:
        """Its speech, then its calls, then its results."""
        asked = (text for call in self.calls for text in (call.name, *strings(call.arguments, keys=True)))
        return [self.speech, *asked, *(result.text for result in self.results)]


def read_item(position: int, message: object, count: Count) -> ListItem:
    """Check and read one entry. `position` is its place in the input."""
    if not isinstance(message, dict):
        raise _unreadable(position, f"is {type(message).__name__}, not an object")
    if kind := _item_type(message):
        return _read_typed(ListItem(position, message, "system", message_tokens(message, count), kind))
    item = ListItem(position, message, _role(position, message), message_tokens(message, count))
    if item.role == "tool":
        item.results = [_result(message)]
    else:
        item.speech = _text(message.get("content"))
        item.results = [_result(block) for block in item.blocks if is_result(block)]
    requests = mappings(message.get("tool_calls")) or mappings([message.get("function_call")])
    item.calls = [_call(request | mapping(request.get("function") or request.get("custom"))) for request in requests]
    item.calls += [_call(block) for block in item.blocks if is_call(block)]
    item.thinks = any(block.get("type") in (*THINKING, "reasoning") for block in item.blocks)
    return item


def storable(item: ListItem) -> Json:
    """Give the entry in a form that the workspace stores. It knows a function's calls, not each built-in tool's."""
    if item.kind in _CALLS - {"function_call", "custom_tool_call"}:
        (call,) = item.calls
        return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
    if item.kind in _OUTPUTS - {"function_call_output", "custom_tool_call_output"}:
        return {"type": "function_call_output", "call_id": item.results[0].call, "output": item.results[0].text}
    return item.message


def _item_type(message: Json) -> str:
    """Find the type of an entry that is not a message. A reference to a stored item may have only an id."""
    kind = string(message.get("type"))
    if not kind and "id" in message and message.keys() <= {"id", "type"}:
        return "item_reference"
    return "" if kind == "message" or string(message.get("role")).lower() in _ROLES else kind


def _read_typed(item: ListItem) -> ListItem:
    message, kind = item.message, item.kind
    if kind == "reasoning":
        item.role, item.thinks = "assistant", True
    elif kind in _CALLS or is_call(message):
        item.role, item.calls = "assistant", [_typed_call(message, kind)]
    elif kind in _OUTPUTS or kind == "tool_result":
        item.role = "assistant" if message.get("execution") == "server" else "tool"
        call = string(first(message, "call_id", "tool_use_id", "approval_request_id", "id"))
        item.results = [ListedResult(call, _output_text(message), message.get("status") == "failed", message)]
    return item


def _typed_call(message: Json, kind: str) -> ListedCall:
    call = _call(message)
    is_answered = message.get("call_id") or kind == "mcp_approval_request" or kind not in _CALLS
    if call.arguments is None or kind == "mcp_call":
        call = call._replace(arguments={key: value for key, value in message.items() if key not in _NOT_ARGUMENTS})
    return ListedCall(call.id if is_answered else None, call.name or kind.removesuffix("_call"), call.arguments)


def _output_text(message: Json) -> str:
    output = first(message, "output", "content", "result", "reason")
    if message["type"] == "shell_call_output":
        return _text([chunk.get(stream) for chunk in mappings(output) for stream in ("stdout", "stderr")])
    return "" if message["type"] == "computer_call_output" else _text(output)


def _role(position: int, message: Json) -> str:
    if (role := string(message.get("role")).lower()) not in _ROLES:
        raise _unreadable(position, f"has the role {role[:40]!r}" if role else "has no `role`")
    if "parts" in message or not isinstance(message.get("content"), str | list | None):
        raise _unreadable(position, "has no text or list of blocks as its `content`")
    return {"developer": "system", "function": "tool"}.get(role, role)


def _unreadable(position: int, cause: str) -> MemctlError:
    return MemctlError(
        f"Message {position} (counting from 0) {cause}.",
        fix=f"Give messages in the OpenAI or the Anthropic form, with the roles {', '.join(_ROLES)}.",
    )


def _text(content: object) -> str:
    if isinstance(content, list):
        texts = (part if isinstance(part, str) else string(mapping(part).get("text")) for part in content)
        return "\n".join(filter(None, texts))
    return content if isinstance(content, str) else "\n".join(strings(content))


def _call(block: Json) -> ListedCall:
    arguments = first(block, "input", "arguments")
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return ListedCall(string(first(block, "call_id", "id")), string(block.get("name")), arguments)


def _result(holder: Json) -> ListedResult:
    call = string(first(holder, "tool_call_id", "tool_use_id", "call_id"))
    return ListedResult(call, _text(first(holder, "output", "content")), holder.get("is_error") is True, holder)
