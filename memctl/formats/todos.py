"""An agent's to-do list, from the calls of its to-do tools."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memctl.base.text import one_line
from memctl.formats.fields import Json, first, mapping, string

LISTS = ("todos", "plan", "tasks", "items", "todoList")
_DONE = ("completed", "complete", "done", "x")
_CLOSED = (*_DONE, "cancelled", "canceled", "deleted")
_LINE = re.compile(r"(?:(?:[-*+]|\d+[.)])\s+)?(?:\[(?P<status>[\w -]{0,20})\] +)?(?:#(?P<id>[\w-]+) )?(?P<text>.+)")
_CHECKBOX = re.compile(r"^[ \t]*(?:[-*] )?\[.\] .+", re.M)
_CREATED = re.compile(r"#(\d+)")


class Todo(NamedTuple):
    text: str
    status: str = "pending"
    id: str = ""


class TodoList:
    """The list as it stands. It starts from lines of text and to-do objects."""

    def __init__(self, listed: Iterable[object] = ()) -> None:
        self._todos: dict[str, Todo] = {}
        self._merge(listed)

    def open(self) -> list[Todo]:
        """List those that are not finished, in order."""
        return [todo for todo in self._todos.values() if todo.text and todo.status not in _CLOSED]

    def done(self) -> list[Todo]:
        """List those that were carried out, in order."""
        return [todo for todo in self._todos.values() if todo.text and todo.status in _DONE]

    def apply(self, arguments: Json, answer: str = "") -> None:
        """Follow a call that worked. Its answer gives a new item its number."""
        if "taskId" in arguments:
            self._merge([arguments | {"id": arguments["taskId"]}])
        elif "subject" in arguments:
            self._merge([arguments | {"id": number[1] if (number := _CREATED.search(answer)) else ""}])
        elif isinstance(listed := first(arguments, *LISTS), str | list):
            if not arguments.get("merge"):
                self._todos.clear()
            self._merge(_CHECKBOX.findall(listed) if isinstance(listed, str) else listed)

    def _merge(self, listed: Iterable[object]) -> None:
        for todo in map(_todo, listed):
            known = self._todos.get(key := todo.id or todo.text, Todo(""))
            self._todos[key] = Todo(todo.text or known.text, todo.status or known.status, todo.id)


def changes_one(arguments: Json) -> bool:
    """Say whether a call changes one item, so that the list cannot be known without the calls before it."""
    return "taskId" in arguments or "subject" in arguments


def _todo(listed: object) -> Todo:
    if isinstance(listed, str):
        line = _LINE.match(one_line(listed))
        listed = line.groupdict() if line else {}
    fields = mapping(listed)
    # In an update, `description` is the detail under a subject that stays as it was.
    detail = () if "taskId" in fields else ("description",)
    text = string(first(fields, "content", "step", "subject", "title", "text", "task", *detail))
    status = "done" if fields.get("done") or fields.get("completed") else one_line(string(fields.get("status")))
    return Todo(one_line(text), status.lower(), one_line(str(fields.get("id") or "")))
