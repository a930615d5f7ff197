"""The back end that runs another program: the prompt on its stdin, the answer on its stdout, and no shell."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
import time
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import IO

from memctl.base.errors import MemctlError
from memctl.base.model_markup import INTERNAL_CALL
from memctl.base.tokens import count_tokens
from memctl.llm.backend import UNKNOWN_WINDOW, BadReply, Busy, ModelError, ModelInfo, Outage, Reply, Request, TooLong
from memctl.llm.failures import has_error_label, is_notice, kind_of, wait_in
from memctl.llm.keys import missing_keys, safe_to_show
from memctl.llm.presets import PRESETS, preset_for
from memctl.workspace.settings import UserConfig

LONGEST_OUTPUT = 10_000_000

# Agents attach the file that an `@path` in their input names. That happens after our redaction, and even with their
# tools off. So every program gets a look-alike for the sign, and Claude Code is also told not to attach anything.
_AT_SIGNS = "\N{FULLWIDTH COMMERCIAL AT}\N{SMALL COMMERCIAL AT}"
_MENTION = re.compile(r"(?<![A-Za-z0-9])@|@(?![A-Za-z0-9])")
_VARIABLES = {"MEMCTL_INTERNAL": "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}
_SCRATCH = "memctl-call-"
_END = "[end of reply]"
_LINES_READ = 200


def is_within_a_call() -> bool:
    """Say whether this process was started by a program that memctl runs as its model.

    Codex gives its MCP servers few of its variables, but it starts them in its own folder.
    """
    return bool(os.environ.get("MEMCTL_INTERNAL")) or Path.cwd().parent.name.startswith(_SCRATCH)


class Command:
    def __init__(self, config: UserConfig) -> None:
        self._words = split_command(config.model_command)
        self._preset = preset_for(self._words)
        self._timeout = config.model_timeout or UserConfig.model_timeout
        self._preparing = threading.Lock()
        # The arguments stay out of the name, which is logged: one of them could be a key.
        self.name = Path(self._words[0]).name
        self._agent = PRESETS.get(Path(self.name).stem)
        self.info = ModelInfo(config.context_window or (self._agent.window if self._agent else UNKNOWN_WINDOW))

    def added_tokens(self, request: Request) -> int:
        agents_own = self._preset.overhead if self._preset else self._agent.full_overhead if self._agent else 0
        return count_tokens(f"{INTERNAL_CALL}\n\n{self._reply_format(request)}\n\n") + agents_own

    def complete(self, request: Request) -> Reply:
        parts = (INTERNAL_CALL, request.system, self._reply_format(request), request.user)
        prompt = "\n\n".join(filter(None, parts)) + "\n"
        sign = next((sign for sign in _AT_SIGNS if sign not in prompt), _AT_SIGNS[-1])
        # Only Gemini takes the sign inside a word, as in an email address, for a mention.
        prompt = prompt.replace("@", sign) if self._agent is PRESETS["gemini"] else _MENTION.sub(sign, prompt)
        output = self._run(prompt)
        is_json = request.schema and any(f'"{key}"' in output for key in request.schema.get("properties", ()))
        if not is_json and is_notice(output, prompt):
            raise self._failure("printed an error in place of a reply", output)
        text = re.sub(rf"{sign}|\\u{ord(sign):04x}", "@", output, flags=re.IGNORECASE).rstrip()
        if not self._marks_end(request):
            return Reply(text)
        # A small model may forget the mark, so a reply is taken as cut only if it also stops in mid-sentence.
        is_cut = text[-1:].isalnum() or text.endswith(",")
        return Reply(text.removesuffix(_END), "cut" if is_cut else "whole")

    def _marks_end(self, request: Request) -> bool:
        """Whether to ask for a closing mark. Half of a JSON object shows without one."""
        return bool(self._agent and self._agent.hides_cut and not request.schema)

    def _reply_format(self, request: Request) -> str:
        if not request.schema:
            return f"Close your reply with the line {_END}" if self._marks_end(request) else ""
        if all(f'"{key}"' in request.system for key in request.schema.get("properties", ())):
            return ""  # The instructions show the object already.
        return f"Reply with only a JSON object of this schema: {json.dumps(request.schema)}"

    @cached_property
    def _scratch(self) -> tuple[Path, list[str], dict[str, str]]:
        """Make an empty folder to run in, the arguments and the variables. Once, as Gemini lists every folder."""
        scratch = Path(mkdtemp(prefix=_SCRATCH))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        folder = scratch / "memctl"
        folder.mkdir()
        arguments, variables = self._preset.prepare(scratch) if self._preset else (self._words[1:], {})
        return folder, arguments, variables

    def _run(self, prompt: str) -> str:
        with self._preparing:
            folder, arguments, variables = self._scratch
        command = [find_program(self._words[0]), *arguments]
        environment = {**os.environ, **missing_keys(), **variables, **_VARIABLES, "PWD": str(folder)}
        # Files, not pipes: a helper that the program leaves running would hold a pipe open.
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(prompt.encode())
            stdin.seek(0)
            try:
                process = subprocess.Popen(
                    command,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=folder,
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                raise Outage(f"{command[0]} cannot be run: {error.strerror}.", fix="Check that file.") from error
            try:
                code = self._wait(process, stdout, stderr)
            finally:
                _kill_group(process)
            if code:
                raise self._failure(f"exited with code {code}", _reason(_text(stdout), _text(stderr), prompt))
            return _text(stdout)

    def _wait(self, process: "subprocess.Popen[bytes]", *outputs: IO[bytes]) -> int:
        deadline = time.monotonic() + self._timeout
        while (left := deadline - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(left, 0.1))
            if any(os.fstat(output.fileno()).st_size > LONGEST_OUTPUT for output in outputs):
                raise TooLong(f"{self.name} wrote more than {LONGEST_OUTPUT:,} bytes.")
            if process.returncode is not None:
                return process.returncode
        raise Outage(
            f"{self.name} did not answer in {self._timeout:g} seconds.",
            fix="Check that it answers without asking anything, or raise MEMCTL_MODEL_TIMEOUT.",
        )

    def _failure(self, what: str, said: str) -> ModelError:
        cause = f"{self.name} {what}" + (f": {safe_to_show(said)}" if said else ".")
        match kind_of(said):
            case "overflow" | "cut":
                return TooLong(cause)
            case "refusal":
                return BadReply(cause)
            case "credit":
                return Outage(cause, fix="Run it again when the account's limit has reset, or add credit.")
            case "login":
                return Outage(cause, fix=f"Start {self.name} by hand and log in.")
            case "busy" if (wait := wait_in(said)) is not None:
                return Busy(cause, fix="Try later.", retry_after=wait)
            case "busy":  # Agents have made their own retries by now.
                return Outage(cause, fix="Try later.")
        return Outage(cause, fix="Run it by hand to see that it is logged in and knows its flags.")


def split_command(command: str) -> list[str]:
    """Split a model command into its program and arguments."""
    fix = "Give a program and its arguments, such as: claude -p"
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise MemctlError(f"The model command cannot be read: {str(error).lower()}.", fix=fix) from error
    if not words:
        raise MemctlError("The model command is empty.", fix=fix)
    return words


def find_program(name: str) -> str:
    """Its absolute path, which still holds in the scratch folder."""
    if found := shutil.which(os.path.expanduser(name)):  # noqa: PTH111 (Path would drop a leading "./")
        return str(Path(found).absolute())
    raise Outage(f"The model command `{name}` was not found.", fix="Install it, or give its full path.")


def _kill_group(process: "subprocess.Popen[bytes]") -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _text(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read().decode(errors="replace")


def _reason(stdout: str, stderr: str, prompt: str) -> str:
    """Pick the line that says why a program failed, from among its warnings, stack traces and statistics.

    Some programs echo the prompt. That is left out, so that remembered text is neither shown nor taken for the reason.
    """
    echoed = {line.strip() for line in prompt.splitlines()}
    output, errors = (
        [line for line in map(str.strip, text.splitlines()[-_LINES_READ:]) if line and line not in echoed]
        for text in (stdout, stderr)
    )
    # The reason opens what Claude prints on stdout, and is near the end of what others print on stderr.
    lines = [*reversed(errors), *output]
    labelled = [line for line in lines if has_error_label(line) or line.startswith('"message":')]
    known = [line for line in labelled + lines if kind_of(line)]
    worded = [line for line in [*labelled, *reversed(errors), *reversed(output)] if re.search(r"\w \w", line)]
    return next(iter(known + worded + lines), "")
