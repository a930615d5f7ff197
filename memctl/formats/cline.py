"""Cline's tasks: `api_conversation_history.json`, its export as Markdown, and the newer `*.messages.json`.

Cline sends tools' output to its model under the role `user`, and wraps in a tag whatever a person typed. Roo Code and
Kilo Code began as forks of it, and write the first of these forms too.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256

from memctl.base.model_markup import cut_spans, tags
from memctl.formats import messages
from memctl.formats.chat import Chat, RawMessage, Source
from memctl.formats.content import call, describe, is_call, is_result, result
from memctl.formats.fields import Json, first, mapping, mappings, parsed, string

_TASK = re.compile(
    r"\s*(?:<explicit_instructions.*?</explicit_instructions>\s*)?<(task|user_message|user_input)[ >]", re.S
)
_TYPED = re.compile(r"<(task|feedback|answer|user_message|user_input)(?: [^<>\n]*)?>(.*?)(?:</\1>|\Z)", re.S)
_FEEDBACK = re.compile(r"(?:\A|(?<=\n\n))The user [^\n<]{0,120}(?:feedback|context):\s*<feedback>")
_ENVIRONMENT = tags("environment_details")
_FOLDER = re.compile(r"# Current (?:Working|Workspace) Directory \(([^\n]+?)\) Files")
_RESULT = re.compile(r"\s*\[(\w+)(?: [^\n]{0,2000}?| for '.{0,20000}?')?\] Result:\s*", re.S)
_XML_CALL = re.compile(r"^<([a-z]+(?:_[a-z]+)+)>\s*(?=<\w+>)(.*?)(?:</\1>|\Z)", re.M | re.S)
_PARAMETER = re.compile(r"<(\w+)>(.*?)(?:</\1>|\Z)", re.S)
# These tools only speak to the user. Each is given with the parameter that holds its words.
_SPEAKING = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "ask_question": "question",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
}
_FAILED = ("The tool execution failed", "The user denied")


def recognises(record: Json) -> bool:
    """Tell whether a record is the first message of a task, or a whole session."""
    opening = next(iter(_blocks(record)), {})
    return _is_session(record) or (record.get("role") == "user" and is_task(string(opening.get("text"))))


def is_task(text: str) -> bool:
    """Tell whether a prompt is wrapped as Cline wraps its first, with nothing typed outside the tag."""
    if not (found := _TASK.match(text)):
        return False
    _, closed, after = text.partition(f"</{found[1]}>")
    return bool(closed) and (not after.strip() or "<environment_details>" in after or "_content " in after)


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield the one chat that the file holds. That of a subagent is empty."""
    listed = list(records)
    header = listed[0] if listed and _is_session(listed[0]) else {}
    task = _Task(untagged_is_typed=bool(header))
    source.left_out |= header.get("agent", "lead") != "lead"
    for message in [] if source.left_out else mappings(header.get("messages")) or listed:
        task.add(message, source.time(first(message, "ts", "timestamp")))
    chat = task.chat
    chat.id = string(header.get("sessionId")) or chat.id
    # A task's folder is named for the millisecond at which it began.
    if source.path and re.fullmatch(r"1\d{12}", source.path.parent.name):
        chat.started = source.time(source.path.parent.name)
    chat.misread_as = next(messages.read(listed, Source(source.name)), None)
    yield chat


def from_markdown(labelled: Chat) -> Chat:
    """Sort out the turns of an exported task, whose tools' output is labelled as the user's."""
    task = _Task(untagged_is_typed=False)
    task.chat.started = labelled.started
    for message in labelled.messages:
        task.add({"role": message.role, "content": message.text}, message.time)
    return task.chat


class _Task:
    """One task, while its messages are read."""

    def __init__(self, untagged_is_typed: bool) -> None:
        self.chat = Chat(agent="cline")
        self._untagged_is_typed = untagged_is_typed
        self._tools: dict[str, str] = {}  # The name of each call, by its id.
        self._waiting: list[str] = []  # The calls written in XML that have no result yet.

    def add(self, message: Json, time: datetime | None) -> None:
        blocks = _blocks(message)
        if message.get("role") == "assistant":
            self._waiting.clear()
            found = [said for block in blocks for said in self._reply(block)]
        elif message.get("role") == "user" and not message.get("isSummary"):
            found = self._input(blocks, self._untagged_is_typed and not mapping(message.get("metadata")).get("kind"))
        else:
            found = []
        for said in found:
            said.time = time
        self.chat.messages += found

    def _reply(self, block: Json) -> list[RawMessage]:
        if is_call(block):
            return self._call(string(block.get("name")), mapping(block.get("input")), string(block.get("id")))
        text = cut_spans(string(block.get("text")) if block.get("type") == "text" else "", tags("thinking"))
        found, done = [], 0
        for written in _XML_CALL.finditer(text):
            self._waiting.append(key := f"call {len(self._tools)}")
            arguments = {name: value.strip() for name, value in _PARAMETER.findall(written[2])}
            found += [RawMessage("assistant", text[done : written.start()]), *self._call(written[1], arguments, key)]
            done = written.end()
        return [*found, RawMessage("assistant", text[done:])]

    def _call(self, name: str, arguments: Json, key: str) -> list[RawMessage]:
        self._tools[key] = name
        progress = string(arguments.get("task_progress"))
        found = [call({"name": "update_todo_list", "input": {"todos": progress}})] if progress else []
        if name in _SPEAKING:
            return [*found, RawMessage("assistant", string(arguments.get(_SPEAKING[name])))]
        return [*found, call({"name": name, "input": arguments, "id": key})]

    def _input(self, blocks: list[Json], untagged_is_typed: bool) -> list[RawMessage]:
        """Divide what was sent under the role `user` into tools' results and what a person typed."""
        found: list[RawMessage] = []
        results: list[tuple[str, str, list[str], bool | None]] = []
        for block in blocks:
            text = self._without_environment(string(block.get("text")))
            if is_result(block):
                key = string(block.get("tool_use_id"))
                texts, failed = _output(block)
                results.append((key, self._tools.get(key, ""), texts, failed))
            elif header := _RESULT.match(text):
                key = self._waiting.pop(0) if self._waiting else ""
                results.append((key, header[1], [text[header.end() :]], None))
            elif results and not text.startswith(
                ("[TASK RESUMPTION]", "New instructions for", "New message to", "<user_")
            ):
                results[-1][2].append(text)  # Older releases put a result in the block after its header.
            elif block.get("type") == "image":
                found.append(RawMessage("user", "", media=[describe(block)]))
            elif typed := _typed(text) or (text if untagged_is_typed and not text.startswith(("[", "<")) else ""):
                found.append(RawMessage("user", typed))
        return [message for parts in results for message in _result(*parts)] + found

    def _without_environment(self, text: str) -> str:
        if "<environment_details>" not in text:
            return text
        details = text.rpartition("<environment_details>")[2]
        self.chat.worked_in((folder := _FOLDER.search(details)) and folder[1])
        # A task has no id, but the details of its first message hold the time and the folder.
        self.chat.id = self.chat.id or f"cline {sha256(details.strip().encode(errors='replace')).hexdigest()}"
        return cut_spans(text, _ENVIRONMENT).strip()


def _is_session(record: Json) -> bool:
    return record.keys() >= {"sessionId", "messages", "version"} and record.get("agent") in (
        "lead",
        "subagent",
        "teammate",
    )


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)


def _typed(text: str) -> str:
    """Take the first tagged text. The files that a prompt mentions follow it, and may hold such tags too."""
    found = _TYPED.search(cut_spans(text, tags("explicit_instructions", "mode_notice")))
    return re.sub(r" \(see below for \w+ content\)", "", found[2]).strip() if found else ""


def _output(block: Json) -> tuple[list[str], bool | None]:
    """Get the texts of a result, and whether it failed. Newer tools give one item, or one for each command or file."""
    content = block.get("content")
    if string(content).startswith(('[{"', '{"')):
        content = parsed(f'{{"items": {content}}}').get("items")
    listed = mappings(content if isinstance(content, list) else [content])
    parts = listed if any("success" in item for item in listed) else _blocks(block)
    texts = [string(part.get(key)) for part in parts for key in ("text", "result", "error") if part.get(key)]
    if texts and (header := _RESULT.match(texts[0])):
        texts[0] = texts[0][header.end() :]
    verdicts = [part["success"] for part in parts if "success" in part] + [False] * (block.get("is_error") is True)
    return texts, not all(verdicts) if verdicts else None


def _result(key: str, tool: str, texts: list[str], failed: bool | None) -> list[RawMessage]:
    texts = [text for text in texts if text.strip()]
    if tool in _SPEAKING:
        answers = texts if tool == "ask_question" and not failed else map(_typed, texts)
        return [RawMessage("user", answer) for answer in answers if answer]
    outputs, typed = [], []
    for text in texts:
        # A file may hold Cline's words too, so they count only at the start, or after a command that is still running.
        feedback = _FEEDBACK.search(text) if text.startswith("Command is still running") else _FEEDBACK.match(text)
        if feedback:
            typed.append(_typed(text[feedback.start() :]))
            text = (
                "The user denied this operation."
                if "denied" in feedback[0]
                else text[: feedback.start()] + text[feedback.end() :].partition("</feedback>")[2]
            )
        outputs.append(text)
    output = "\n".join(outputs).strip()
    outcome = {"call_id": key, "content": output, "is_error": output.startswith(_FAILED) or failed}
    return [result(outcome), *(RawMessage("user", words) for words in typed)]
