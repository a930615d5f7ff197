"""The agent's open to-do list, from its own tool calls."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from memctl.base.errors import MemctlError
from memctl.base.text import one_line
from memctl.compression.messages import Item, ToolCall
from memctl.formats.fields import Json, first, items, mapping, string

HEADING = "[Current Tasks]"
_TOOL = re.compile(r"to_?do|plan|task", re.I)
_LISTS = ("todos", "plan", "tasks", "items", "todoList")
_CLOSED = ("completed", "complete", "done", "cancelled", "canceled", "deleted", "x")
_LINE = re.compile(r"(?:(?:[-*+]|\d+[.)])\s+)?(?:\[(?P<status>[\w -]{0,20})\] +)?(?:#(?P<id>[\w-]+) )?(?P<text>.+)")
_CREATED = re.compile(r"#(\d+)")


class Task(NamedTuple):
    text: str
    status: str = "pending"
    id: str = ""


def open_tasks(conversation: list[Item]) -> list[Task]:
    """The list as the last summary had it, with every call since applied."""
    answers = {result.call: result for item in conversation for result in item.results}
    tasks: dict[str, Task] = {}
    for item in conversation:
        if item.is_summary:
            tasks = _by_key(tasks_from(item.speech.partition(f"\n{HEADING}\n")[2].split("\n")))
        for call in filter(is_task_call, item.calls):
            if not ((answer := answers.get(call.id or "")) and answer.is_error):
                _apply(mapping(call.arguments), answer.text if answer else "", tasks)
    return [task for task in tasks.values() if _is_open(task)]


def is_task_call(call: ToolCall) -> bool:
    """Say whether a call changes the agent's to-do list."""
    arguments = mapping(call.arguments)
    changes_one = call.name in ("TaskCreate", "TaskUpdate")
    return changes_one or bool(_TOOL.search(call.name) and any(isinstance(arguments.get(key), list) for key in _LISTS))


def tasks_from(listed: Iterable[object]) -> list[Task]:
    """The open ones among lines of text and to-do objects."""
    return [task for task in map(_task, listed) if _is_open(task)]


def read_task_list(text: str, name: str) -> list[object]:
    """A file of tasks: one a line, or JSON as the to-do tools write it."""
    if not re.match(r'\s*(?:\{|\[\s*["{]|\[\s*\]\s*$)', text):
        return [line for line in text.split("\n") if not re.match(r"#+ ", line)]
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    listed = first(value, *_LISTS) if isinstance(value, dict) else value
    if not isinstance(listed, list):
        raise MemctlError(f"{name} is not a list of tasks.", fix="Write one task a line, or a JSON list.")
    return listed


def render_tasks(tasks: list[Task]) -> str:
    """Write the open tasks as the summary shows them."""
    lines = (f"- [{task.status}] {f'#{task.id} ' if task.id else ''}{task.text}" for task in tasks)
    return "\n".join([HEADING, *lines]) if tasks else ""


def _apply(arguments: Json, answer: str, tasks: dict[str, Task]) -> None:
    if "taskId" in arguments:
        changes = [arguments | {"id": arguments["taskId"]}]
    elif "subject" in arguments:
        changes = [arguments | {"id": number[1] if (number := _CREATED.search(answer)) else ""}]
    else:
        changes = items(first(arguments, *_LISTS))
        if not arguments.get("merge"):
            tasks.clear()
    for key, task in _by_key(map(_task, changes)).items():
        known = tasks.get(key, Task(""))
        tasks[key] = Task(task.text or known.text, task.status, task.id)


def _task(listed: object) -> Task:
    if isinstance(listed, str):
        line = _LINE.match(one_line(listed))
        listed = line.groupdict() if line else {}
    fields = mapping(listed)
    text = string(first(fields, "content", "step", "subject", "title", "text", "task", "description"))
    status = "done" if fields.get("done") or fields.get("completed") else one_line(string(fields.get("status")))
    return Task(one_line(text), status.lower() or "pending", one_line(str(fields.get("id") or "")))


def _by_key(tasks: Iterable[Task]) -> dict[str, Task]:
    return {task.id or task.text: task for task in tasks}


def _is_open(task: Task) -> bool:
    return bool(task.text) and task.status not in _CLOSED
