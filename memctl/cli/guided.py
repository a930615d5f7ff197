"""What `init` goes on to do on a terminal. Each step asks once, and one that is done already does not ask."""

import shutil
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import typer

from memctl.base.errors import MemctlError
from memctl.base.paths import readable
from memctl.base.text import clean, plural
from memctl.cli import output
from memctl.cli.options import open_memory
from memctl.cli.wording import dollars
from memctl.integrations.agents import agent_named
from memctl.integrations.connect import installed_agents
from memctl.integrations.schedule import scheduler_name
from memctl.llm import set_up_model, try_command
from memctl.llm.command import split_command
from memctl.records.times import NIGHTLY_TIME
from memctl.workspace.settings import config_path, load_user_config

if TYPE_CHECKING:
    from memctl.commands.discover import Discovered

# The agents that can serve as the model, and where each sends a prompt unless its user has set it up otherwise.
_PROVIDERS = {"claude": "Anthropic", "codex": "OpenAI", "gemini": "Google"}
_RECURRING = {
    "pitfall": "The mistakes that your agents repeat most",
    "direction": "What you have had to say most often",
}
_WIDTH = 100


def guide(context: typer.Context) -> None:
    """Show what is on this machine, offer each step, and end with what memory then holds."""
    problems: list[str] = []
    try:
        guided = _Guide(context, problems)
        guided.show_found()
        for step in (guided.store, guided.choose_model, guided.connect, guided.schedule):
            _attempt(step, problems)
        guided.show_memory()
    except (typer.Abort, KeyboardInterrupt):
        output.tell("\nStopped. What was done is kept. To go on: memctl init")
        raise typer.Exit(130) from None
    output.exit_if_partly_done(problems)


def _attempt(step: Callable[[], None], problems: list[str]) -> None:
    """A step that fails does not keep the user from the others."""
    try:
        step()
    except MemctlError as error:
        _say(f"Not done. {error}")
        problems.append(error.with_fix)


class _Guide:
    """One run through the steps. Each opens the workspace anew, so that its progress bar ends before a question."""

    def __init__(self, context: typer.Context, problems: list[str]) -> None:
        self._context, self._problems = context, problems
        with open_memory(context) as memory:
            self._found: Discovered = memory.discover(read_logs=False, no_llm=True)
            self._agents = installed_agents(memory.workspace.root)
        self._programs = [name for name in _PROVIDERS if shutil.which(name)]
        self._next: list[str] = []
        self._has_told_of_dream = False

    def show_found(self) -> None:
        rows = [
            ("Logs", f"{place['agent']}: {plural(place['files'], 'file')} in {place['path']}")
            for place in self._found["found"]
        ] or [("Logs", "none in the agents' usual places")]
        rows += [("Rules", f"{plural(one['facts'], 'line')} in {one['path']}") for one in self._found["memory_files"]]
        agents = (name if state == "not connected" else f"{name} ({state})" for name, state in self._agents.items())
        offer = f"{' or '.join(self._programs)} can serve" if self._programs else "none"
        rows += [("Agents", ", ".join(agents) or "none"), ("Model", _chosen_model() or offer)]
        _heading("Found on this machine")
        output.write("".join(f"  {label:8}{clean(text)}\n" for label, text in rows))

    def store(self) -> None:
        """Logs that are sources were agreed to before, so a run that was interrupted goes on with them."""
        logs, files = self._found["found"], self._found["memory_files"]
        agreed = [place for place in logs if place["is_source"]]
        if len(agreed) < len(logs) or files:
            _heading("Store")
            model = _chosen_model()
            _say(
                "memctl keeps a copy of the chats and rules in the workspace, with secrets redacted. "
                + (f"Each dream sends the new chats to {model}. " if model else "Nothing leaves this machine. ")
                + f"To leave a folder out, first add it to `exclude_folders` in {readable(config_path())}."
            )
            if not typer.confirm("Store them, now and from now on?", default=True):
                logs, files = agreed, []
                self._next.append("To choose among the logs and rules: memctl consolidate --discover")
        if not (logs or files):
            return
        with open_memory(self._context) as memory:
            done = memory.store_discovered({"found": logs, "memory_files": files})
            kept = done["facts"] + len(memory.dream(no_llm=True)["added"])
        stored = done["stored"]
        self._problems += stored["problems"] if stored else []
        messages, chats = (stored["messages"], stored["conversations"]) if stored else (0, 0)
        if messages or kept:
            _say(f"Stored {plural(messages, 'message')} of {plural(chats, 'chat')}, and {plural(kept, 'rule')}.")

    def choose_model(self) -> None:
        if not _chosen_model():
            if not self._programs or not self._wants(self._programs[0]):
                self._next.append("To have a model keep decisions and lessons too: memctl init --model-command AGENT")
                return
            try_command(self._programs[0])
            set_up_model(None, self._programs[0])
            _say(f"{self._programs[0]} answers, and is now the model.")
        with open_memory(self._context) as memory:
            if memory.status()["pending"]:
                self._next.append("To have the model read the stored chats now: memctl dream")

    def _wants(self, program: str) -> bool:
        _heading("Model")
        _say(
            "With a model, `memctl dream` also keeps decisions, habits and lessons. "
            + self._first_dream(f"{_PROVIDERS[program]}, through `{program}` and its login")
        )
        # Only this step sends anything away, so Enter alone does not agree to it.
        return typer.confirm(f"Use {program} as the model?", default=False)

    def _first_dream(self, recipient: str) -> str:
        """Say, once, what will be sent."""
        if self._has_told_of_dream:
            return ""
        self._has_told_of_dream = True
        with open_memory(self._context) as memory:
            backlog, most_calls = memory.status()["backlog"], memory.workspace.settings.max_calls_per_run
        what = "your prompts and the agents' replies, commands and errors, with secrets redacted"
        if not backlog["calls"]:
            return f"Each dream sends the new chats to {recipient}: {what}."
        cost = "" if backlog["cost"] is None else f" ({dollars(backlog['cost'])})"
        size = f"about {plural(round(backlog['tokens'], -3), 'token')} in {plural(backlog['calls'], 'call')}{cost}"
        cap = f" One run makes at most {most_calls:,} of them." if backlog["calls"] > most_calls else ""
        return f"The first dream will send the stored chats to {recipient}: {what}. That is {size}.{cap}"

    def connect(self) -> None:
        if not (names := [name for name, state in self._agents.items() if state in ("not connected", "out of date")]):
            return
        _heading("Connect")
        files = dict.fromkeys(file for one in map(agent_named, names) for file in (one.hooks_file, one.servers_file))
        _say(
            "Each chat then starts with a briefing, gets a line when it needs one, and is stored as it goes. "
            f"This adds hooks and an MCP server to {', '.join(map(readable, files))}."
        )
        if not typer.confirm(f"Connect {', '.join(names)}?", default=True):
            self._next.append(f"To connect one agent: memctl connect {names[0]}")
            return
        for name in names:
            _attempt(partial(self._connect, name), self._problems)

    def _connect(self, name: str) -> None:
        with open_memory(self._context) as memory:
            memory.connect(name)
        _say(f"Connected {name}. {agent_named(name).next_step}")

    def schedule(self) -> None:
        with open_memory(self._context) as memory:
            if memory.schedule(show=True)["line"]:
                return
        _heading("Schedule")
        model = _chosen_model()
        _say(
            f"An entry in your {scheduler_name()} stores new chats and dreams each night at {NIGHTLY_TIME}, or when "
            "the machine is next awake. The first run starts within the hour. "
            + (self._first_dream(model) if model else "")
        )
        if not typer.confirm("Schedule it?", default=True):
            self._next.append("To schedule the nightly run: memctl schedule")
            return
        with open_memory(self._context) as memory:
            memory.schedule()
        _say("Scheduled.")

    def show_memory(self) -> None:
        with open_memory(self._context) as memory:
            here = memory.within(".")
            briefing, recurring = here.pack() if here.project else "", memory.recurring()
        if briefing:
            _heading(f"What a chat in {here.project} starts with")
            output.write(briefing)
        elif recurring:
            self._next.append("To read a repository's briefing, run there: memctl pack --project .")
        for kind, title in _RECURRING.items():
            if found := [one for one in recurring if one["kind"] == kind]:
                _heading(title)
            for one in found:
                _say(f"{one['project']}: {one['text'].removeprefix('- ')}", bullet="- ")
        _heading("Next")
        output.write("".join(f"  {line}\n" for line in [*self._next, "To check it all: memctl doctor"]))


def _chosen_model() -> str:
    config = load_user_config()
    if config.model_command:
        return Path(split_command(config.model_command)[0]).name  # Its arguments could hold a key.
    return (
        f"{config.model} at {urlsplit(config.api_base).hostname}" if config.model and config.api_base else config.model
    )


def _heading(title: str) -> None:
    output.write(f"\n{output.paint(clean(title), 'cyan')}\n")


def _say(text: str, bullet: str = "") -> None:
    width = min(_WIDTH, shutil.get_terminal_size().columns)
    wrapper = textwrap.TextWrapper(width, bullet, " " * len(bullet), break_long_words=False, break_on_hyphens=False)
    output.write(wrapper.fill(clean(text)) + "\n")
