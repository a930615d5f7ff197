"""Looking up the index's cues, which say what in a prompt or a tool call brings which line or hint.

An agent makes about ten calls to a prompt, and nearly all bring nothing. So this module, which is all that a hook
loads to find that out, imports no more than it must: even `typing` would add a sixth to the hook's time.
"""

import json
import re
import sqlite3
from collections import namedtuple

from memctl.language.triggers import is_triggered, keys_in

# Where a cue's terms are looked for. WHEN and BEFORE, a line's triggers, are looked for everywhere.
COMMAND, ERROR, FILE = "command", "error", "file"

_LONGEST_TEXT = 20_000  # Characters, from each end of a prompt or a command.
_LINES_AT_EACH_END, _LONGEST_LINE, _SIGNATURE_WORDS = 60, 300, 10
_COLOUR = r"\x1b\[[0-9;]*m"
_ORIGIN = r"^.*?: line \d+: |^(?:</?\w+>|E |Output: |Error: |error: |\s)+"
_VARYING = r"(?<![\w.])(?:[A-Za-z]:|~)?(?:[/\\][^\s/\\'\"]+)+[/\\]|\w*\d\w*|</\w+>"


class Cue(namedtuple("Cue", "kind terms item")):
    """Terms that bring a line or a hint."""

    def name(self, moment: str) -> str:
        """Name the cue at a kind of moment, for a chat's list of those that are spent."""
        return f"{self.item} {self.kind} {moment}"


class Act:
    """What a user or an agent has just done: a prompt, or a call with what is known of its result."""

    def __init__(self, text: str = "", *, tool: str = "", paths: tuple[str, ...] = (), output: str = "") -> None:
        self.text = text if len(text) <= 2 * _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}\n{text[-_LONGEST_TEXT:]}"
        self.tool, self.paths = tool, paths
        lines = (re.sub(_COLOUR, "", output) if "\x1b" in output else output).split("\n")
        middle = slice(_LINES_AT_EACH_END, -_LINES_AT_EACH_END)
        lines[middle] = [line for line in lines[middle] if "err" in line.lower()][:_LINES_AT_EACH_END]
        self.output = [line[:_LONGEST_LINE] for line in lines if line]


def cues_of(db: sqlite3.Connection, act: Act) -> list[Cue]:
    """Find the cues that an act matches, whatever their project."""
    text = _as_usually_typed(act.text) if act.tool else act.text
    everything = "\n".join([text, act.tool, *act.output])
    errors = {signature(line, with_names=named) for line in act.output for named in {True, "'" not in line}}
    keys = [*keys_in("\n".join([everything, *act.paths])), *filter(None, errors)]
    query = "select kind, terms, item from cues where key in (select value from json_each(?)) order by item"
    found = list(map(Cue._make, db.execute(query, (json.dumps(keys),))))
    # A command or a prompt names its files among its words.
    words = (word.rstrip(".") for word in re.findall(r"[^\s'\"`@=:,;()<>|?]+", act.text if found else ""))
    paths = [*act.paths, *(word for word in words if len(word) <= _LONGEST_LINE and ("." in word or "/" in word))]

    def matches(kind: str, term: str) -> bool:
        if kind == ERROR and term in errors:
            return True
        if kind in (COMMAND, ERROR):
            return bool(act.tool) and is_triggered(term, f"{act.tool} {text}", [])
        if kind == FILE:
            return bool(act.tool) and term in (path.replace("\\", "/").removeprefix("./") for path in paths)
        return is_triggered(term, everything, paths)

    return [cue for cue in found if all(matches(cue.kind, term) for term in cue.terms.split("\n"))]


def _as_usually_typed(command: str) -> str:
    """Take out what can stand between a program and its verb: `.exe`, a line break, or git's `-C FOLDER`."""
    command = command.replace("\\\n", " ").replace(".exe ", " ")
    return re.sub(r"\bgit(?: -[Cc] \S+)+", "git", command) if "git -" in command else command


def signature(error: str, *, with_names: bool = True) -> str:
    """Reduce a line of an error to what is the same each time: no numbers or folders. Too little is none."""
    line = re.sub(_ORIGIN, "", error)
    line = line if with_names else re.sub(r"(?<!\w)'[^' ]+'", " ", line)
    words = re.findall(r"[^\W_]+", re.sub(_VARYING, " ", line).casefold())[:_SIGNATURE_WORDS]
    return " ".join(words) if len(words) > 2 else ""
