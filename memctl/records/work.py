"""A coding agent's messages as turns: a request, what was done about it, and the closing reply."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import dropwhile

from memctl.base.text import one_line, vocabulary
from memctl.records.types import Commit, Message

# Programs that show something, or only set the scene for the next one.
_VIEWERS = vocabulary(
    """
    [ [[ ag awk basename cat cd column cut date diff dirname du echo export fd file find grep head jq less ls lsof nl
    pgrep printf ps pwd readlink realpath rg sed set sleep sort stat tail tee test tr tree true type uniq wc which
    done fi for chmod mkdir touch
    """
)
_POWERSHELL_VIEWER = r"(?i)(?:get|select|where|sort|format|measure|out|write|test|foreach|resolve)-[a-z]+|set-location"
# Words that are followed by the real program.
_PREFIXES = vocabulary("! do elif else env if then time until while xargs")
# Programs whose second or third word is a verb, and the verbs that only show: `git log`, `gh pr view`, `kubectl get`.
_WITH_VERBS = vocabulary("aws az brew docker gcloud gh git glab helm hg jj kubectl npm pip pnpm podman svn systemctl")
_VIEWING_VERBS = vocabulary(
    """
    blame branch describe diff get grep list log logs ls ls-files ls-remote ls-tree merge-base ps remote rev-list
    rev-parse show show-ref status view
    """
)
_STEP = r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\d?>&\d|[^;&|\n])++"""
_HERE_DOCUMENT = r"(?s)<<-?\s*(['\"]?)(\w+)\1(?P<rest>[^\n]*)(?P<body>.*?)(?:\n\s*\2\b|\Z)"


@dataclass
class Run:
    """One call of a tool, such as a shell command, and how it went."""

    call: Message
    result: Message | None = None

    @property
    def command(self) -> str:
        return self.call.get("command", "")

    @property
    def errors(self) -> list[str]:
        return self.result.get("errors", []) if self.result else []

    @property
    def failed(self) -> bool:
        return bool(self.result and self.result.get("failed"))

    @property
    def passed(self) -> bool:
        return bool(self.result and "failed" in self.result and not self.failed)

    @property
    def stopped(self) -> str:
        """Who refused or interrupted it: "user", "agent" or nobody."""
        return self.result.get("stopped", "") if self.result else ""


@dataclass
class Turn:
    """A user's message, and all that follows until the next."""

    messages: list[Message] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # The paths that were edited, each once.
    calls: list[Run] = field(default_factory=list)  # Of every tool.
    commits: list[Commit] = field(default_factory=list)
    todos: list[str] | None = None  # Those left open, if the turn touched the list.

    @property
    def runs(self) -> list[Run]:
        """The shell commands."""
        return [run for run in self.calls if run.call.get("action") == "run"]

    @property
    def other_tool_messages(self) -> list[Message]:
        """The calls and results of tools that have no `action`."""
        known = {one["call"] for one in self.messages if "action" in one and "call" in one}
        tools = (one for one in self.messages if one["role"] == "tool")
        return [one for one in tools if "action" not in one and one.get("call") not in known]

    @property
    def request(self) -> Message | None:
        return self.messages[0] if self.messages[0]["role"] == "user" else None

    @property
    def outcome(self) -> Message | None:
        """The closing reply. A turn that was interrupted at a tool has none."""
        last = next((message for message in reversed(self.messages) if message["role"] != "system"), None)
        return last if last and last["role"] == "assistant" else None


def turns_of(messages: Iterable[Message]) -> Iterator[Turn]:
    """Split one conversation's messages into turns."""
    group: list[Message] = []
    for message in messages:
        if message["role"] == "user" and group:
            yield _turn(group)
            group = []
        group.append(message)
    if group:
        yield _turn(group)


def all_steps(command: str) -> list[str]:
    """Split a shell command into its steps, without their here-documents."""
    steps = re.findall(_STEP, re.sub(_HERE_DOCUMENT, "", command.replace("\\\n", " ")) if "\n" in command else command)
    return [one_line(step.replace("2>&1", "")) for step in steps]


def main_steps(command: str) -> list[str]:
    """The steps of a shell command that do something, without `cd`, `| tail` and the like. None if it only looks."""
    return list(_main_steps(command))


@lru_cache(maxsize=256)  # Each part of the index asks about the same few commands of a turn.
def _main_steps(command: str) -> tuple[str, ...]:
    return tuple(step for step in all_steps(command) if not _only_looks(step))


def split_here_documents(command: str) -> tuple[str, list[str]]:
    """Split a shell command into the command, with `…` for each here-document, and the texts of those."""
    bodies = [found["body"] for found in re.finditer(_HERE_DOCUMENT, command)] if "\n" in command else []
    return re.sub(_HERE_DOCUMENT, r"<<…\g<rest>", command).replace("<<…\n", "<<…") if bodies else command, bodies


def command_names(command: str) -> set[str]:
    """Name each main step by its first plain words, so that a rerun with other flags or files has the same name."""
    steps = [step.split() for step in main_steps(command)]
    return {
        " ".join([words[0], *(word for word in words[1:] if re.fullmatch(r"\w[\w:-]*", word))][:3]) for words in steps
    }


def _only_looks(step: str) -> bool:
    words = [word for word in step.lstrip("({ ").split() if "=" not in word or word.startswith("-")]
    words = list(dropwhile(lambda word: word in _PREFIXES or word.startswith(("-", "{}")), words))
    if not words or words[0].startswith(("#", ")", "}")):
        return True
    program, verbs = words[0].rpartition("/")[2], set(words[1:3])
    if program in _VIEWERS:
        return not (program == "sed" and "-i" in words)
    if program in _WITH_VERBS and verbs & _VIEWING_VERBS and not verbs & {"run", "test", "exec"}:
        return True
    return bool(verbs & {"--help", "--version"} or re.fullmatch(_POWERSHELL_VIEWER, program))


def _turn(messages: list[Message]) -> Turn:
    turn = Turn(messages)
    linked: dict[str, Run] = {}
    for message in messages:
        turn.commits += message.get("commits", [])
        turn.todos = message.get("todos", turn.todos)
        key = message.get("call", "")
        if "action" in message or (key and key not in linked and "name" in message):
            linked[key] = Run(message)
            turn.calls.append(linked[key])
        elif key and key in linked:
            linked[key].result = message
    edits = (run for run in turn.calls if run.call.get("action") == "edit" and not (run.failed or run.stopped))
    turn.changed = list(dict.fromkeys(path for run in edits for path in run.call.get("paths", [])))
    return turn
