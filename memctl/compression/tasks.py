"""The agent's open to-do list, from its own tool calls."""

import json
import re

from memctl.base.errors import MemctlError
from memctl.compression.messages import ListedCall, ListItem
from memctl.formats.fields import first, mapping
from memctl.formats.todos import LISTS, Todo, TodoList

HEADING = "[Current Tasks]"
_TOOL = re.compile(r"to_?do|plan|task", re.I)


def open_tasks(conversation: list[ListItem]) -> list[Todo]:
    """The list as the last summary had it, with every call since applied."""
    answers = {result.call: result for item in conversation for result in item.results}
    tasks = TodoList()
    for item in conversation:
        if item.is_summary:
            tasks = TodoList(item.speech.partition(f"\n{HEADING}\n")[2].split("\n"))
        for call in filter(is_task_call, item.calls):
            if not ((answer := answers.get(call.id or "")) and answer.is_error):
                tasks.apply(mapping(call.arguments), answer.text if answer else "")
    return tasks.open()


def is_task_call(call: ListedCall) -> bool:
    """Say whether a call changes the agent's to-do list."""
    arguments = mapping(call.arguments)
    changes_one = call.name in ("TaskCreate", "TaskUpdate")
    return changes_one or bool(_TOOL.search(call.name) and any(isinstance(arguments.get(key), list) for key in LISTS))


def read_task_list(text: str, name: str) -> list[object]:
    """A file of tasks: one a line, or JSON as the to-do tools write it."""
    if not re.match(r'\s*(?:\{|\[\s*["{]|\[\s*\]\s*$)', text):
        return [line for line in text.split("\n") if not re.match(r"#+ ", line)]
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    listed = first(value, *LISTS) if isinstance(value, dict) else value
    if not isinstance(listed, list):
        raise MemctlError(f"{name} is not a list of tasks.", fix="Write one task a line, or a JSON list.")
    return listed


def render_tasks(tasks: list[Todo]) -> str:
    """Write the open tasks as the summary shows them."""
    lines = (f"- [{task.status}] {f'#{task.id} ' if task.id else ''}{task.text}" for task in tasks)
    return "\n".join([HEADING, *lines]) if tasks else ""
