"""The commands in everyday use: each whole, with its folder and settings."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from memctl.base.text import one_line, vocabulary
from memctl.lessons.guards import is_destructive, overrides
from memctl.lessons.hints import Hint, Seen
from memctl.lessons.shell import name_of, parts_of
from memctl.records.work import Run, Turn, main_steps

_MOST, _LONGEST = 6, 90
# Every agent knows these, so they say nothing about a project.
_COMMON = vocabulary("cp curl gh git kill ln mv open pkill rm rmdir sed source")
_SHORTENED_OUTPUT = r"(?: 2>&1)?(?: ?\| ?(?:tail|head|grep|tee|cat)\b[^|&;]*)*$"
_NOT_REUSABLE = r"[$\"'<>|;\n`…(]|(?<!&)&(?!&)"
_SETTING = r"(?:export \w+=\S*|(?:source|\.) \S+)$"

Verdicts = dict[str, bool]  # Whether each command passed, the last time that it ran in a turn.


def verdicts_in(turn: Turn) -> Verdicts:
    """Note the commands of a turn that could be typed again as they are, and how each went."""
    return {command: run.passed for run in turn.runs if run.passed or run.failed for command in _reusable(run)}


def everyday_commands(turns: list[Seen[Verdicts]]) -> Iterator[Hint]:
    """Gather the commands that passed in several chats and have not failed since, the commonest first."""
    chats: dict[str, list[str]] = defaultdict(list)
    latest = {}
    for turn in turns:
        for command, passed in turn.note.items():
            chats[command] += [turn.chat] * (passed and turn.chat not in chats[command])
            latest[command] = (passed, turn.at)
    working = [command for command in chats if len(chats[command]) > 1 and latest[command][0]]
    # Of the variants of one command, the commonest will do.
    distinct: dict[str, str] = {}
    for command in sorted(working, key=lambda command: (-len(chats[command]), len(command), command)):
        distinct.setdefault(name_of(command.rpartition(" && ")[2]), command)
    for command in list(distinct.values())[:_MOST]:
        yield Hint("command", command, command, latest[command][1], chats[command], [], is_briefed=True)


def _reusable(run: Run) -> Iterator[str]:
    """Split a chain of `&&` into its commands, each after the folder and the settings that it ran with."""
    whole = re.sub(_SHORTENED_OUTPUT, "", run.command.strip()).replace(" 2>&1", "")
    if run.failed:  # A failure counts however the command went on.
        whole = re.split(r"[;|\n]", whole)[0]
    if re.search(_NOT_REUSABLE, whole):
        return
    folder, settings = run.call.get("folder", ""), []
    is_blamed = len(main_steps(run.command)) == 1 or run.passed
    for step in map(one_line, whole.split("&&")):
        if step.startswith("cd "):
            folder = _moved(folder, step[3:], run.call.get("project", ""))
        elif re.match(_SETTING, step):
            settings.append(step)
        elif main_steps(step) and name_of(step).partition(" ")[0] not in _COMMON:
            command = " && ".join([*([f"cd {folder}"] if folder else []), *settings, step])
            is_safe = not overrides(command.split()) and not is_destructive(step.split())
            # Of several steps, the one that failed is the one that the error names.
            if len(command) <= _LONGEST and is_safe and (is_blamed or _is_named(step, run.errors)):
                yield command


def _is_named(step: str, errors: list[str]) -> bool:
    return parts_of(name_of(step).rpartition(" ")[2]) <= parts_of(" ".join(errors))


def _moved(folder: str, to: str, project: str) -> str:
    """Work out the folder after a `cd`, from the top of the repository if it is inside it."""
    if project and f"/{project}/" in f"{to}/" and to.startswith(("/", "~")):
        return f"{to}/".rpartition(f"/{project}/")[2].rstrip("/")
    return "" if (path := posixpath.normpath(posixpath.join(folder, to))) == "." else path
