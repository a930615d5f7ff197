"""Following a chat's tool calls to their results: what was run, edited, planned or delegated, and how it went."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from memctl.base.redaction import redact
from memctl.base.text import shorten
from memctl.formats import dialogs, todos
from memctl.formats.chat import RawMessage, ToolCall, ToolResult
from memctl.formats.command_output import Output, Summary, commits_made, summarize_failure, summarize_run, unwrap
from memctl.formats.fields import Json, first, mapping, mappings, parsed, string
from memctl.formats.noise import without_injected
from memctl.formats.tool_calls import MAX_LISTED, Kind, command_or_paths, kind_of
from memctl.records.types import Role, Work

APPROVED_PLAN = "Approved plan:\n\n"
MAX_REPORT_CHARACTERS = 16_000
_TASK_CHARACTERS = 300
_RECEIPT_CHARACTERS = 2000
_JOB_CHARACTERS = 100_000

_SAYS_IT_FAILED = re.compile(r"(?:Error|error|apply_patch verification failed)\b[^\n]{0,60}:")
_JOB_KEYS = ("session_id", "task_id", "bash_id", "shellId")
_OUTPUT_FILE = re.compile(r"[/\\]tasks[/\\](\w+)\.output\Z")  # Claude Code has its model read a job's output from here.
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.M)
_LAUNCHED = re.compile(
    r"(?:Async agent launched|Spawned successfully|Agent started in background)(?s:.*?)agent_?[Ii]d: ([\w-]+)"
    r'|\{"(?:task_name|agent_id)": ?"([^"]+)"'
)
_AROUND_A_REPORT = re.compile(
    r"\ASubagent '.*' finished\.\nTermination Reason: \w+\nResult:\n"  # Gemini CLI
    r"|^(?:</?task(?: id=.*|_result)?>|task_id: ses_.*)$"  # opencode
    r"|^agentId: \w+ \(.*|^<usage>[^<]*</usage>",  # Claude Code
    re.M,
)
_WORKED, _NOT_RUN, _RUNNING = "ok", "not run", "still running"


@dataclass
class _Call:
    """What is remembered of a call until its result comes or, for a job in the background, until it has ended."""

    kind: Kind
    message: RawMessage
    arguments: Json  # Empty unless the result needs them.
    result: RawMessage | None = None
    output: Output = field(default_factory=lambda: Output(""))  # All that is known of a job so far.


class WorkTracker:
    """Fills in `work` and `stored_text` on the tool messages of one chat, which it must be given in order.

    What is learnt later of a job in the background goes on the result of the call that started it.
    """

    def __init__(self) -> None:
        self.looks_back = False  # Some call bears on one from before the first message that was given.
        self._calls: dict[str, _Call] = {}
        self._jobs: dict[str, _Call] = {}  # By the agent's name for each, and by its call.
        self._todos = todos.TodoList()
        self._calls_without_id = 0

    def describe(self, messages: Iterable[RawMessage]) -> list[RawMessage]:
        """Return the messages, and after each result whatever was said through it. Whole outputs are let go."""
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

    def job_ended(self, job: str, text: str = "", exit_code: int | None = None) -> None:
        """Note how a command in the background ended, with any output, or what a subagent there reported."""
        if not (call := self._jobs.get(job)) or not call.result:
            self.looks_back = True
        elif call.kind == "delegate":
            said = call.output.text  # A subagent that is woken again reports again.
            call.output = Output(said if text in said else f"{said}\n\n{text}"[-_JOB_CHARACTERS:])
            failed = bool(exit_code) if call.output.text or exit_code else None
            _record(call.result, call, Summary(_report(call.output.text), [], failed))
        elif exit_code is not None:
            is_cut = not text and call.output.is_cut
            _ran(call.result, call, Output(text or call.output.text, exit_code, is_cut=is_cut), None)

    def _join(self, message: RawMessage, tool: ToolCall | ToolResult) -> None:
        """Link a result to its call. Where a format gives calls no ids, that is the call before it."""
        self._calls_without_id += isinstance(tool, ToolCall)
        if self._calls_without_id:
            message.call = f"#{self._calls_without_id}"

    def _describe_call(self, message: RawMessage, written: object) -> None:
        kind = kind_of(message.name)
        arguments = mapping(written) or parsed(string(written)) or {"input": written}
        if kind in ("run", "read", "edit"):
            message.work, arguments = command_or_paths(kind, arguments), {}
            message.stored_text = message.work.get("command") or "\n".join(message.work.get("paths", []))
            kind = message.work.get("action", "unknown")
        elif kind == "delegate":
            task = ": ".join(filter(None, (string(arguments.get(key)) for key in ("description", "prompt", "message"))))
            message.work, message.stored_text = Work(action="delegate"), shorten(redact(task), _TASK_CHARACTERS)
        elif kind == "plan" and todos.changes_one(arguments):
            self.looks_back = True
        elif kind == "plan" and first(arguments, *todos.LISTS) is not None:
            self._plan(message, arguments)  # Some logs have no results, and a whole list needs none.
        message.is_unknown = kind == "unknown"
        message.work["call"] = message.call
        self._calls[message.call] = _Call(kind, message, arguments)

    def _plan(self, message: RawMessage, arguments: Json, answer: str = "") -> None:
        self._todos.apply(arguments, answer)
        message.work |= Work(action="plan", todos=[todo.text for todo in self._todos.open()][:MAX_LISTED])
        if message.work["todos"] and (done := self._todos.done()):
            message.work["done"] = [todo.text for todo in done][-MAX_LISTED:]
        message.stored_text = "\n".join(message.work["todos"]) or "nothing left to do"

    def _describe_result(self, message: RawMessage, result: ToolResult) -> list[RawMessage]:
        call = self._calls.pop(message.call, None)
        # A file may begin with the words of a refusal, so they count only if the tool is not known to have worked.
        may_be_refused = result.failed is not False or (call is not None and call.kind == "propose")
        if may_be_refused and (who := dialogs.stopped_by(result.output)):
            return _stopped(message, call, result, who)
        if not call or call.kind in ("other", "unknown"):
            _record_other(message, call, result)
        elif call.kind == "run":
            self._started(message, call, result)
        elif call.kind == "poll":
            self._polled(message, call, result)
        elif call.kind == "delegate" and not result.failed:
            self._delegated(message, call, result)
        elif result.failed or call.kind not in ("say", "ask", "propose"):
            self._finished(message, call, result)
        else:
            return _said_in_dialog(message, call, result)
        return []

    def _started(self, message: RawMessage, call: _Call, result: ToolResult) -> None:
        output = _output_of(result)
        if output.job:
            call.result, output = message, output._replace(is_cut=True)
            self._jobs[output.job] = self._jobs[message.call] = call
        _ran(message, call, output, result.failed)

    def _polled(self, message: RawMessage, call: _Call, result: ToolResult) -> None:
        job, output = self._jobs.get(str(first(call.arguments, *_JOB_KEYS))), _output_of(result)
        self.looks_back |= not job
        if not job or not job.result or job.kind != "run" or (result.failed and output.exit_code is None):
            _record_other(message, call, result)
            return
        # Some agents give all the output so far, and others only what is new.
        text = output.text if output.text.startswith(job.output.text) else f"{job.output.text}\n{output.text}"
        running = job.output.job if output.exit_code is None else ""
        _ran(job.result, job, output._replace(text=text[-_JOB_CHARACTERS:], job=running), None)
        _record(message, call, Summary("", [], False))

    def _delegated(self, message: RawMessage, call: _Call, result: ToolResult) -> None:
        launched = _LAUNCHED.match(result.output)
        if launched or result.details.get("isAsync"):
            job = launched[1] or launched[2] if launched else string(result.details.get("agentId"))
            call.result = message
            self._jobs[job] = self._jobs[message.call] = call
        _record(
            message, call, Summary(_RUNNING, [], None) if call.result else Summary(_report(result.output), [], False)
        )

    def _finished(self, message: RawMessage, call: _Call, result: ToolResult) -> None:
        """Keep of a read, an edit or a to-do list only whether it worked, and why not."""
        output = unwrap(result.output[:_RECEIPT_CHARACTERS] if result.failed is False else result.output)
        failed = result.failed
        if failed is None and call.kind != "read":
            failed = bool(output.exit_code or _SAYS_IT_FAILED.match(output.text))
        elif failed is None:
            failed = "\n" not in output.text and bool(_SAYS_IT_FAILED.match(output.text))
        _record(message, call, summarize_failure(output.text) if failed else Summary("", [], False))
        if call.kind == "plan" and todos.changes_one(call.arguments) and not failed:
            self._plan(call.message, call.arguments, output.text)
        elif call.kind == "read" and not failed and (named := _OUTPUT_FILE.search(call.message.stored_text)):
            self._read_output(named[1], _LINE_NUMBER.sub("", unwrap(result.output).text))

    def _read_output(self, name: str, text: str) -> None:
        job = self._jobs.get(name)
        self.looks_back |= not job
        if job and job.result and job.kind == "run":
            _ran(job.result, job, job.output._replace(text=text, is_cut=bool(job.output.job)), None)


def _output_of(result: ToolResult) -> Output:
    """Unwrap a command's output. What the log says of it as data comes before what its text says."""
    output = unwrap(result.output)
    return Output(
        output.text,
        output.exit_code if result.exit_code is None else result.exit_code,
        string(result.details.get("backgroundTaskId")) or output.job,
        result.is_cut or output.is_cut,
    )


def _ran(message: RawMessage, call: _Call, output: Output, failed: bool | None) -> None:
    command, call.output = call.message.work["command"], output
    summary = summarize_run(command, output, failed)
    if not summary.text and output.job:
        summary = summary._replace(text=_RUNNING)
    elif not summary.text and summary.failed:
        summary = summary._replace(text=f"exit code {output.exit_code}" if output.exit_code else "failed")
    _record(message, call, summary)
    if commits := commits_made(command, output.text):
        message.work["commits"] = commits


def _stopped(
    message: RawMessage, call: _Call | None, result: ToolResult, who: Literal["user", "agent"]
) -> list[RawMessage]:
    reason = dialogs.reason_for_refusal(result.output)
    if call or reason:
        message.stored_text = _NOT_RUN
    if call:
        message.work = Work(call=message.call, stopped=who)
    return [_speech(message, "user", reason, "reason")] if reason else []


def _record(message: RawMessage, call: _Call, summary: Summary) -> None:
    message.stored_text = summary.text or (_WORKED if summary.failed is False else "no output")
    message.work = Work(call=call.message.call)
    if summary.failed is not None:
        message.work["failed"] = summary.failed
    if summary.errors:
        message.work["errors"] = summary.errors


def _record_other(message: RawMessage, call: _Call | None, result: ToolResult) -> None:
    """Note how the call of a tool with no `action` went. The start of its output is kept as it is."""
    message.work = Work(call=message.call) if call else Work()
    if result.failed or (result.failed is None and _SAYS_IT_FAILED.match(result.output)):
        message.work |= Work(failed=True, errors=summarize_failure(unwrap(result.output).text).errors)
    elif call and result.failed is False:
        message.work["failed"] = False


def _report(output: str) -> str:
    """Take a subagent's words out of what its agent wrapped them in. Of too many, keep the start and the end."""
    text = _AROUND_A_REPORT.sub("", without_injected(output)).strip()
    text, half = string(parsed(text).get("response")) or text, MAX_REPORT_CHARACTERS // 2
    if len(text) > MAX_REPORT_CHARACTERS:
        text = redact(text)  # A secret must not be cut in half.
    return text if len(text) <= MAX_REPORT_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"


def _said_in_dialog(message: RawMessage, call: _Call, result: ToolResult) -> list[RawMessage]:
    said, questions = [], mappings(call.arguments.get("questions"))
    message.work = Work(call=message.call, failed=False)
    if call.kind == "say":
        words = [call.arguments.get("message"), *(first(question, "title", "question") for question in questions)]
        said.append(_speech(message, "assistant", "\n".join(filter(None, map(string, words))), "said"))
    if call.kind == "propose" and (plan := string(result.details.get("plan") or call.arguments.get("plan"))):
        said.append(_speech(message, "assistant", APPROVED_PLAN + plan, "plan"))
    if call.kind == "ask":
        for number, (question, answer) in enumerate(dialogs.answers(call.arguments, result.output, result.details)):
            said += [_speech(message, "assistant", question, f"question {number}")] if question else []
            said.append(_speech(message, "user", answer, f"answer {number}"))
    if said or any(question.get("isSecret") for question in questions):
        message.stored_text = _WORKED
    return said


def _speech(result: RawMessage, role: Role, text: str, part: str) -> RawMessage:
    """Make a message of words that a result held. It has an id, so that it shifts no count of repeated texts."""
    own_id = result.id or result.call
    return RawMessage(
        role, text, result.time, own_id, f"{result.part} {part}", folder=result.folder, branch=result.branch
    )
