"""Describing each agent's own tools in common terms: what was run, read, edited and planned, and how it went."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from memctl.base.redaction import redact
from memctl.formats import dialogs
from memctl.formats.chat import RawMessage, ToolCall, ToolResult
from memctl.formats.command_output import Summary, commits_made, summarize_failure, summarize_run, unwrap
from memctl.formats.fields import Json, first, items, mapping, mappings, parsed, string
from memctl.records.types import Role, Work

MAX_COMMAND_CHARACTERS = 8000
MAX_LISTED = 100  # Paths or to-dos on one call.
_RECEIPT_CHARACTERS = 2000
APPROVED_PLAN = "Approved plan:\n\n"

Kind = Literal["run", "poll", "read", "edit", "todos", "add task", "update task", "ask", "propose", "other"]
# Names are compared in lower case and without underscores, so that `read_file` and `ReadFile` are one.
_NAMES: dict[Kind, str] = {
    "run": "bash powershell shell shellcommand localshell container.exec execcommand exec terminal runshellcommand "
    "executecommand runterminalcmd runterminalcommand runinterminal runcommands executebash",
    "poll": "bashoutput taskoutput writestdin",
    "read": "read readfile readfiles readmanyfiles view notebookread",
    "edit": "edit multiedit write notebookedit applypatch patch replace writefile editfile create strreplace "
    "strreplaceeditor strreplacebasededittool searchreplace writetofile replaceinfile applydiff insertcontent "
    "deletefile editor",
    "todos": "todowrite updateplan writetodos updatetodolist updatetodo",
    "add task": "taskcreate",
    "update task": "taskupdate",
    "ask": "askuserquestion requestuserinput askuser question",
    "propose": "exitplanmode",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = (
    "file_path",
    "filePath",
    "path",
    "absolute_path",
    "notebook_path",
    "target_file",
    "paths",
    "file_paths",
    "include",
)
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.M)
_OPEN_CHECKBOX = re.compile(r"^[ \t]*(?:[-*] )?\[[ -]\] (.+)", re.M)
_CLOSED = ("completed", "done", "cancelled", "deleted")
_TASK_NUMBER = re.compile(r"Task #(\w+)")
_SAYS_IT_FAILED = re.compile(r"(?:Error|error|apply_patch verification failed)\b[^\n]{0,60}:")
_WORKED, _NOT_RUN = "ok", "not run"


@dataclass
class _Call:
    """What is remembered of a call until its result comes."""

    kind: Kind
    message: RawMessage
    arguments: Json  # Empty unless the result needs them.


class WorkTracker:
    """Fills in `work` and `stored_text` on the tool messages of one chat, which it must be given in order."""

    def __init__(self) -> None:
        self._calls: dict[str, _Call] = {}
        self._jobs: dict[str, _Call] = {}  # Commands that went on running after their first result.
        self._tasks: dict[str, str] = {}  # The open ones, by number.
        self._calls_without_id = 0

    def describe(self, messages: Iterable[RawMessage]) -> list[RawMessage]:
        """Return the messages, and after each result whatever the user said through it. Whole outputs are let go."""
        described = []
        for message in messages:
            tool, message.tool = message.tool, None
            described.append(message)
            if message.dropped:
                continue
            if tool and not message.call:
                self._join(message, tool)
            if isinstance(tool, ToolCall):
                self._describe_call(message, tool.arguments)
            elif tool:
                described += self._describe_result(message, tool)
        return described

    def _join(self, message: RawMessage, tool: ToolCall | ToolResult) -> None:
        """Link a result to its call. Where a format gives calls no ids, that is the call before it."""
        self._calls_without_id += isinstance(tool, ToolCall)
        if self._calls_without_id:
            message.call = f"#{self._calls_without_id}"

    def _describe_call(self, message: RawMessage, written: object) -> None:
        kind = _KINDS.get(message.name.lower().replace("_", ""), "other")
        arguments = {} if kind == "other" else mapping(written) or parsed(string(written)) or {"input": written}
        if kind in ("run", "read", "edit"):
            work = _command_or_paths(kind, arguments)
            kind, arguments = work.get("action", "other"), {}  # type: ignore[assignment]
        else:
            work = self._plan(kind, arguments, message.call)
        if work:
            message.work = work
            listed = work.get("paths") or work.get("todos", [])
            message.stored_text = work.get("command") or "\n".join(listed) or "nothing left to do"
        if message.call:
            self._calls[message.call] = _Call(kind, message, arguments)
            if kind != "poll":  # Its result is that of the command which it asks about.
                message.work["call"] = message.call

    def _plan(self, kind: Kind, arguments: Json, call: str) -> Work:
        listed = first(arguments, "todos", "plan")
        if kind == "todos" and isinstance(listed, str | list):
            todos = _open_todos(listed)
        elif kind == "add task" and (subject := string(arguments.get("subject"))):
            self._tasks[call] = subject  # Its number comes with the result.
            todos = list(self._tasks.values())
        elif kind == "update task" and (number := str(arguments.get("taskId"))):
            if arguments.get("status") in _CLOSED:
                self._tasks.pop(number, None)
            elif subject := string(arguments.get("subject")):
                self._tasks[number] = subject
            todos = list(self._tasks.values())
        else:
            return {}
        return Work(action="plan", todos=todos[:MAX_LISTED])

    def _describe_result(self, message: RawMessage, result: ToolResult) -> list[RawMessage]:
        call = self._calls.pop(message.call, None)
        if call and call.kind == "poll":
            call = self._jobs.get(str(first(call.arguments, "session_id", "task_id", "bash_id"))) or call
        # A file may begin with the words of a refusal, so they count only if the tool is not known to have worked.
        may_be_refused = result.failed is not False or (call is not None and call.kind == "propose")
        if may_be_refused and (who := dialogs.stopped_by(result.output)):
            return self._stopped(message, call, result, who)
        if not call or call.kind == "other":
            _record_other(message, call, result)
        elif call.kind in ("run", "poll"):
            self._ran(message, call, result)
        elif result.failed or call.kind not in ("ask", "propose"):
            self._finished(message, call, result)
        else:
            return _said_in_dialog(message, call, result)
        return []

    def _stopped(
        self, message: RawMessage, call: _Call | None, result: ToolResult, who: Literal["user", "agent"]
    ) -> list[RawMessage]:
        reason = dialogs.reason_for_refusal(result.output)
        if call or reason:
            message.stored_text = _NOT_RUN
        if call:
            message.work = Work(call=call.message.call, stopped=who)
        self._tasks.pop(message.call, None)
        return [_speech(message, "user", reason, "reason")] if reason else []

    def _ran(self, message: RawMessage, call: _Call, result: ToolResult) -> None:
        output, command = unwrap(result.output), call.message.work.get("command", "?")
        output = output._replace(job=output.job or string(result.details.get("backgroundTaskId")))
        summary = summarize_run(command, output, result.failed)
        if output.job:
            self._jobs[output.job] = call
            summary = summary._replace(text=summary.text or "still running")
        if not summary.text and summary.failed:
            summary = summary._replace(text=f"exit code {output.exit_code}" if output.exit_code else "failed")
        _record(message, call, summary)
        if commits := commits_made(command, output.text):
            message.work["commits"] = commits

    def _finished(self, message: RawMessage, call: _Call, result: ToolResult) -> None:
        """Keep of a read, an edit or a to-do list only whether it worked, and why not."""
        output = unwrap(result.output[:_RECEIPT_CHARACTERS] if result.failed is False else result.output)
        failed = result.failed
        if failed is None and call.kind != "read":
            failed = bool(output.exit_code or _SAYS_IT_FAILED.match(output.text))
        elif failed is None:
            failed = "\n" not in output.text and bool(_SAYS_IT_FAILED.match(output.text))
        _record(message, call, summarize_failure(output.text) if failed else Summary("", [], False))
        if (subject := self._tasks.pop(message.call, None)) and (number := _TASK_NUMBER.search(output.text)):
            self._tasks[number[1]] = subject


def _record(message: RawMessage, call: _Call, summary: Summary) -> None:
    message.stored_text = summary.text or _WORKED
    message.work = Work(call=call.message.call)
    if summary.failed is not None:
        message.work["failed"] = summary.failed
    if summary.errors:
        message.work["errors"] = summary.errors


def _record_other(message: RawMessage, call: _Call | None, result: ToolResult) -> None:
    """Note how the call of an unknown tool went. The start of its output is kept as it is."""
    message.work = Work(call=message.call) if call else Work()
    failed = result.failed
    if failed is None and _SAYS_IT_FAILED.match(result.output):
        failed = True
    if failed:
        message.work |= Work(failed=True, errors=summarize_failure(unwrap(result.output).text).errors)
    elif call and failed is not None:
        message.work["failed"] = False


def _command_or_paths(kind: Kind, arguments: Json) -> Work:
    """Describe a call that runs, reads or edits. One whose arguments are not as expected gets no description."""
    several = "\n".join(map(_listed_command, items(arguments.get("commands"))))
    command = _command_line(first(arguments, "command", "cmd") or several) if kind == "run" else ""
    patch = command if command.startswith("apply_patch") else string(first(arguments, "input", "patch", "patchText"))
    if patched := _PATCHED_FILE.findall(patch):
        return Work(action="edit", paths=list(dict.fromkeys(path.strip() for path in patched))[:MAX_LISTED])
    if kind == "run":
        if len(command) > MAX_COMMAND_CHARACTERS:
            command = redact(command)[: MAX_COMMAND_CHARACTERS - 1] + "…"  # A secret must not be cut in half.
        return Work(action="run", command=command, folder=string(first(arguments, *_FOLDER_KEYS))) if command else {}
    named = first(arguments, *_PATH_KEYS) or [file.get("path") for file in mappings(arguments.get("files"))]
    paths = [path for path in items(named) or [named] if string(path)][:MAX_LISTED]
    is_read = kind == "read" or arguments.get("command") == "view"
    return Work(action="read" if is_read else "edit", paths=paths) if paths else {}


def _command_line(command: object) -> str:
    """Write an argument list as a shell would take it, without the `bash -lc` around a script."""
    words = [word for word in items(command) if isinstance(word, str)]
    if len(words) == 3 and words[1] in ("-c", "-lc", "-Command"):
        return words[2].strip()
    return "\n".join(words) if words[:1] == ["apply_patch"] else shlex.join(words) or string(command).strip()


def _listed_command(item: object) -> str:
    """Write one of the commands that Cline runs at once, which is a line or else a program with its `args`."""
    return string(item) or _command_line([mapping(item).get("command"), *items(mapping(item).get("args"))])


def _open_todos(listed: object) -> list[str]:
    if isinstance(listed, str):
        return _OPEN_CHECKBOX.findall(listed)
    texts = (
        first(todo, "content", "step", "description") for todo in mappings(listed) if todo.get("status") not in _CLOSED
    )
    return [text for text in texts if string(text)]


def _said_in_dialog(message: RawMessage, call: _Call, result: ToolResult) -> list[RawMessage]:
    said = []
    if call.kind == "propose" and (plan := string(result.details.get("plan") or call.arguments.get("plan"))):
        said.append(_speech(message, "assistant", APPROVED_PLAN + plan, "plan"))
    if call.kind == "ask":
        for number, (question, answer) in enumerate(dialogs.answers(call.arguments, result.output, result.details)):
            said += [_speech(message, "assistant", question, f"question {number}")] if question else []
            said.append(_speech(message, "user", answer, f"answer {number}"))
    if said or any(question.get("isSecret") for question in mappings(call.arguments.get("questions"))):
        message.stored_text = _WORKED
    return said


def _speech(result: RawMessage, role: Role, text: str, part: str) -> RawMessage:
    """Make a message of words that a result held. It has an id, so that it shifts no count of repeated texts."""
    own_id = result.id or result.call
    return RawMessage(
        role, text, result.time, own_id, f"{result.part} {part}", folder=result.folder, branch=result.branch
    )
