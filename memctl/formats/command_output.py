"""What a shell command printed: its exit code, its error lines, its commits, and the part worth storing."""

import re
from typing import NamedTuple

from memctl.base.redaction import redact
from memctl.base.text import clean, one_line, shorten
from memctl.formats.fields import first, mapping, parsed, string
from memctl.formats.noise import without_injected
from memctl.records.types import Commit
from memctl.records.work import main_steps

MAX_ERROR_LINES = 60
MAX_ERROR_CHARACTERS = 8000
_LINE_CHARACTERS = 300
_EXCERPT_CHARACTERS = 300
_LAST_LINES = 6
_TRAILER_CHARACTERS = 1500

# What agents write above and below a command's own output. `job` names a command that is still running.
_HEADERS = [
    re.compile(pattern)
    for pattern in (
        r"Output too large\. Showing first .*\n",  # Gemini CLI
        r"<(?:untrusted_context|tool_use_error|persisted-output)>\n?",
        r"(?P<cut>Output too large)(?: to read at once)? \((?s:.{0,1000}?)\nPreview \(first .*\n",
        r"\.\.\.output truncated\.\.\.\s+Full output saved to: .*\n",  # opencode
        r"Script failed\nWall time .*\nOutput:\s*(?:Script error:\n)?",  # Codex
        r"Command is running in background\. PID: (?P<job>\d+)\.(?: Initial output:)?",  # Gemini CLI
        r"(?:Error: )?Exit code (?P<code>-?\d{1,9})(?:\n|\Z)",  # Claude Code
        r"(?:<(?:retrieval_status|task_id|task_type|status)>[^<]*</\w+>\s*)+"
        r"(?:<exit_code>(?P<code>-?\d{1,9})</exit_code>\s*)?(?:<(?:output|stdout|stderr)>)?",
        # Codex. The first line repeats the command, which may have several.
        r"(?:Command: (?s:.{0,20000}?)\n(?=Chunk ID: ))?"
        r"(?:(?:Chunk ID|Wall time|Duration|Original token count|Total output lines): [^\n]*\n"
        r"|(?:Exit code:|Process exited with code) (?P<code>-?\d{1,9})\n"
        r"|Process running with session ID (?P<job>\d+)\n)+Output:\n?",
        r"(?:Command: (?s:.{0,20000}?)\nDirectory: [^\n]*\n)?(?:Output|Stdout): (?:\(empty\))?",  # Gemini CLI
        r"Command executed[^\n]*\n?(?:Exit code: (?P<code>-?\d{1,9})\n?)?(?:Output:\n?)?",  # Cline
    )
]
_TRAILERS = [
    re.compile(rf"(?:{pattern})\s*\Z", re.M)
    for pattern in (
        r"</(?:untrusted_context|tool_use_error|persisted-output|output|stdout|stderr)>(?:\s*<timestamp>.*)?",
        r"^(?:\[rerun: \w+\]|Shell cwd was reset to .*)",
        r"^Command .{0,80}background.{0,20}?ID: (?P<job>\w+).*",
        r"^<command (?=.*(?:background|running)).*?shellId: (?P<job>[\w-]+).*>",  # Copilot CLI
        r"^Process Group PGID: .*",
        r"^Background PIDs: .*",
        r"^Signal: .*",
        r"^Exit [Cc]ode: (?:(?P<code>-?\d{1,9})|\(none\))",
        r"^Error: \(none\)",
        r"^Stderr: \(empty\)",
        r"^[(<]?(?:Command |shellId: \S+ )?(?:exited|completed) with (?:exit )?code (?P<code>-?\d{1,9})[)>]?",
    )
]
# Claude Code keeps 10,000 characters of a failed command's first 30,000. With this many gone, there were more.
_CUT_TWICE = re.compile(r"\n\.\.\. \[200\d\d characters truncated\] \.\.\.\n")

_ERROR = re.compile(
    # A label, as in `error:`, `fatal:`, `error[E0382]:`, `a.ts(3,1): error TS2322:` and ESLint's `3:1  error  text`.
    r"(?<![\w\"'`./-])(?i:error|fatal|panic|exception|failed|failure)(?: ?\[\w+\]| [A-Z]+\d+)?:(?!:)"
    r"|^\d+:\d+ error |^(?i:error|fatal|failed) \w|\[(?i:error|fatal)\]|(?i:level)\W{1,3}(?i:error|fatal)\b"
    # An exception, by its name or by the dotted path of its class.
    r"|\w(?:Error|Exception)(?::(?!:)| \[|\Z)|^(?:[a-z_]\w*\.)+[A-Z][a-z]\w+: "
    r"|(?i:unhandled|uncaught) (?i:error|exc|rej)"
    # The marks of loggers, test runners and make.
    r"|(?<![\w=/.-])(?:ERROR|FATAL|CRITICAL|FAIL|FAILED|FAILURE|ERR!|ERR_[A-Z_]+)(?![\w/.=-])"
    r"|^(?:E[: ] ?\S|[×✗✘✕✖❌]|\(fail\)|not ok\b|npm error |make(?:\[\d+\])?: \*\*\*"
    r"|! \[(?:remote )?rejected|CONFLICT \()"
    # The words of the operating system and of the C library, which programs pass on with no label.
    r"|\bE(?:NO[A-Z]{3,6}|ACCES|PERM|EXIST|ADDRINUSE|CONN[A-Z]+|TIMEDOUT|ISDIR|PIPE)\b"
    r"|(?i:command not found|: not found|no such file or directory|permission denied|operation not permitted"
    r"|connection refused|address already in use|no space left|segmentation fault|out of memory|timed out"
    r"|undefined reference|panicked at|is not recognized as)"
    r"|(?i:(?:unknown|unrecognized|illegal|invalid) (?:flag|option|command|argument)s?\b)| Failed\Z"
    r"|(?:^|: )(?i:cannot|can't|could not|couldn't|unable to|failed to) \w"
)
# One of these is in every line that `_ERROR` matches, and they are far quicker to look for.
_MAY_BE_AN_ERROR = re.compile(
    r"err|fa[it]|panic|exc|not|n't|un[achdkr]|illeg|inval|denied|re[fj]|crit|confl|no s|in use|fault|out of|timed"
    r"|\*\*\*|e(?:no|acc|perm|xist|addr|conn|isdir|pipe)|^e[: ]|[×✗✘✕✖❌]|^[\w.]+\.\w+: "
)
# Compilers and linters that print no label. `grep -n` prints the same, so it counts only where no file was shown.
_DIAGNOSTIC = re.compile(r"\S+\.\w{1,5}:\d+:\d+: (?!(?i:warning|note|info|help)\b)\S")
_NOT_AN_ERROR = re.compile(
    r"[✓✔√]|\(pass\)|PASS|ok\b|(?:--- )?(?:PASS|SKIP)|\[?(?i:warn|hint|note)|\$ |.*\bPASSED\b"
    r"|(?:> ?)?\d+(?: \d+)? ?[|│→]|[-+#/*]\s?(?:raise|throw|except)\b"  # Numbered source, as shown around an error.
    r"|(?:raise|throw|except|catch|return|if|def|class|import|from|const|let|var|function)\b|//|.*[{(]\Z"
)
_SHOWN_SOURCE = re.compile(r"[-+#*]|\S+[:-]\d+[:-](?!\d| (?i:error|fatal))|.*[;,]\Z")
_FAILURES_COUNTED = re.compile(
    r"(?i)(?<![\w.])([0-9]+) (?:tests? |examples?, \d+ )?(?:fail(?:ed|ing|ures?)?|errors?)\b"
)
_PASSES_COUNTED = re.compile(r"(?i)\b[1-9]\d* (?:tests? )?pass(?:ed|ing)?\b")
_COMPLAINT = re.compile(r"(?:/\S*/)?(?:\(eval\)|([\w-]+)):(?: ?(?:line )?\d+:)? ")
_SHELLS = ("bash", "sh", "zsh", "fatal", None)
_SHOWS_FILES = re.compile(
    r"(?:^|[;&\n(])\s*(?:\w+ )?(?:cat|sed|nl|head|tail|e?grep|rg|bat|diff|git (?:diff|show|log|grep))\s"
)
_SHOWS_A_LOG = re.compile(r"\.log\b|\.output\b|\slogs?(?:-failed)?\b(?<!git log)|--log\b|journalctl")
_RULE = re.compile(r"([-=_~*#.━─═⎯│╭╮╰╯┌┐└┘^])\1{3,}")
_PROGRESS = re.compile(r"[.FEsx ]*\[ *\d+%\]|\W*")

_COMMIT = re.compile(r"^\[[^\s\]]+(?: \(root-commit\)| HEAD)? ([0-9a-f]{7,64})\] (.+)", re.M)
_COMMIT_SUBJECT = re.compile(
    r"\bgit [^\n]{0,200}?commit\b[^\n]{0,200}? -[a-z]*m ?(?:\"\$\(cat <<-? ?\S+\n\s*(.+)|\"([^\"\n]+)|'([^'\n]+))"
)
_MAY_COMMIT = re.compile(r"\bgit\s|\A(?!.*test).*(?:commit|release|bump|version)")
_HASH = re.compile(r"(?<![\w.-])(?=[a-f]*\d)[0-9a-f]{7,64}(?![\w.-])")


class Output(NamedTuple):
    """A command's output, apart from what the agent wrote around it."""

    text: str
    exit_code: int | None = None
    job: str = ""  # The agent's name for the command, if it is still running.
    is_cut: bool = False  # Its end is missing.


class Summary(NamedTuple):
    """What is kept of a tool's output. `failed` is None where that cannot be told."""

    text: str
    errors: list[str]
    failed: bool | None


def unwrap(output: str) -> Output:
    """Take the agent's header and trailer, and any colour codes, off a tool's output."""
    found: dict[str, str] = {}
    if output.startswith('{"') and '"exit_code"' in output and "output" in (envelope := parsed(output)):
        code = first(mapping(envelope.get("metadata")) or envelope, "exit_code")
        return Output(clean(string(envelope["output"])), code if isinstance(code, int) else None)
    text = clean(without_injected(output)).strip()
    for header in _HEADERS:
        if match := header.match(text):
            text = text[match.end() :]
            found |= {key: value for key, value in match.groupdict().items() if value}
    for trailer in _TRAILERS:
        if match := trailer.search(text, max(len(text) - _TRAILER_CHARACTERS, 0)):
            text = text[: match.start()]
            found = {key: value for key, value in match.groupdict().items() if value} | found
    code, is_cut = int(found["code"]) if "code" in found else None, "cut" in found or bool(_CUT_TWICE.search(text))
    return Output(text.strip(), code, found.get("job", ""), is_cut)


def judge_run(command: str, output: str, failed: bool | None = None) -> Summary:
    """Find the errors in a command's output, as any agent gives it, and judge whether the command failed.

    `failed` is what the agent says. It and an exit code are believed, unless a pipe or the like hid the real one.
    """
    return summarize_run(command, unwrap(output), failed)


def summarize_run(command: str, output: Output, failed: bool | None) -> Summary:
    """Do as `judge_run` does, for output that is unwrapped already."""
    if output.exit_code is not None:
        failed = output.exit_code != 0
    steps = main_steps(command)
    only_looks = not steps and not _SHOWS_A_LOG.search(command)
    # A secret may run over several lines, so it has to go before any are picked out.
    lines = _lines(redact(output.text))
    errors = _errors(command, lines, only_looks)
    if output.job:
        failed = None
    elif failed is None or (not failed and _hides_exit_code(command, steps[-1] if steps else "")):
        if output.is_cut:
            failed = None
        elif steps:
            failed = _failed_by_its_end(lines, errors, otherwise=failed)
        elif errors and only_looks:  # An error in a log is not the fault of `tail`.
            failed = True
    # When grep, diff or test exit with 1 to say "no", what they print is a file's text and no error.
    if failed and not output.is_cut and (errors or not (only_looks and _SHOWS_FILES.search(command))):
        return _failure(lines, errors)
    errors, end = _within_limits(errors), [] if output.is_cut else lines[-3:]
    return Summary(_joined(errors, end) if errors else _excerpt(lines, with_end=bool(steps and end)), errors, failed)


def summarize_failure(output: str) -> Summary:
    """Pick the error lines and the end from the output of a tool that is known to have failed."""
    lines = _lines(redact(output))
    return _failure(lines, _errors("", lines, only_looks=False))


def error_lines(output: str) -> list[str]:
    """Pick the lines that report an error out of any tool's output."""
    return _errors("", _lines(output), only_looks=False)


def commits_made(command: str, output: str) -> list[Commit]:
    """List the commits that a command reports having made. Those that a test suite prints are its fixtures'."""
    if not any(map(_MAY_COMMIT.search, main_steps(command))):
        return []
    if reported := _COMMIT.findall(output):
        return [Commit(hash=hash, subject=subject.strip()) for hash, subject in reported[:MAX_ERROR_LINES]]
    if not (written := _COMMIT_SUBJECT.search(command)):
        return []
    # After `commit -q`, or through a wrapper, the hash comes with its subject from `git log`, or almost alone.
    subject = next(filter(None, written.groups())).strip()
    for line in output.split("\n"):
        if (subject in line or len(line.split()) <= 3) and (found := _HASH.search(line, 0, _LINE_CHARACTERS)):
            return [Commit(hash=found[0], subject=subject)]
    return []


def _lines(output: str) -> list[str]:
    """Split output into tidy lines, without rules, progress bars and blank lines."""
    # Lines are cut well past what is stored, so that a secret is still whole when it is looked for.
    lines = (one_line(_RULE.sub(" ", line[: _LINE_CHARACTERS * 8])) for line in output.split("\n") if line)
    return [line for line in lines if not _PROGRESS.fullmatch(line)]


def _errors(command: str, lines: list[str], only_looks: bool) -> list[str]:
    if only_looks:
        return [line for line in lines if _is_complaint(line, command)]
    shows_files = bool(_SHOWS_FILES.search(command)) and not _SHOWS_A_LOG.search(command)
    errors, previous = [], ""
    for line in lines:
        if _is_error(line, shows_files) or _explains(previous, line):
            errors.append(line.removeprefix("E "))
        previous = line
    return errors


def _explains(previous: str, line: str) -> bool:
    """Tell whether a line is the reason for the one before: after the place of Rust's panic, or a failed git hook."""
    if previous.startswith("- hook id: "):
        return line.startswith("- ") and not line.startswith(("- exit code", "- duration"))
    return "panicked at" in previous and previous.endswith(":")


def _is_error(line: str, shows_files: bool) -> bool:
    if not (_MAY_BE_AN_ERROR.search(line.lower()) and _ERROR.search(line)):
        return not shows_files and bool(_DIAGNOSTIC.match(line))
    return not _NOT_AN_ERROR.match(line) and not (shows_files and _SHOWN_SOURCE.match(line))


def _is_complaint(line: str, command: str) -> bool:
    """Tell whether a line is the shell's or the program's own, as in `cat: x: No such file`, and not the file's."""
    found = _COMPLAINT.match(line)
    return bool(found and (found[1] in _SHELLS or found[1] in re.findall(r"(?:^|[;&|(])\s*([\w-]+)", command)))


def _hides_exit_code(command: str, last_step: str) -> bool:
    """Tell whether the exit code is that of something after the real work, as in `| tail` or `|| true`."""
    after = one_line(command.replace("2>&1", ""))
    after = after.rpartition(last_step)[2] if last_step else after
    return "pipefail" not in command and "<<" not in command and bool(re.search(r"[|;]", after))


def _failed_by_its_end(lines: list[str], errors: list[str], otherwise: bool | None) -> bool | None:
    """Judge by the last lines, since a run that passes may log errors on its way."""
    end = "\n".join(lines[-_LAST_LINES:])
    if counts := _FAILURES_COUNTED.findall(end):
        return any(count.strip("0") for count in counts)
    if _PASSES_COUNTED.search(end):
        return False
    if errors and errors[-1] in end:
        return True
    return None if errors else otherwise


def _failure(lines: list[str], errors: list[str]) -> Summary:
    end = lines[-_LAST_LINES:]
    # A program that is called wrongly says why, and then how to call it.
    usage = next((place for place, line in enumerate(lines[:_LAST_LINES]) if line.lower().startswith("usage:")), 0)
    errors = _within_limits(lines[:usage] + errors or (end if len(lines) <= _LAST_LINES else end[-3:]))
    return Summary(_joined(errors, end), errors, True)


def _within_limits(errors: list[str]) -> list[str]:
    """Keep each error once. Of too many, keep one of each wording, and then the first and the last."""
    errors = list(dict.fromkeys(shorten(line, _LINE_CHARACTERS) for line in errors))
    if not _fits(errors):
        errors = list({re.sub(r"\d+|\S*/\S*", "", line): line for line in errors}.values())
    kept = MAX_ERROR_LINES // 2
    while not _fits(errors):
        errors, kept = errors[:kept] + errors[kept:][-kept:], kept - 1
    return errors


def _fits(errors: list[str]) -> bool:
    return len(errors) <= MAX_ERROR_LINES and sum(map(len, errors)) <= MAX_ERROR_CHARACTERS


def _joined(errors: list[str], end: list[str]) -> str:
    end = list(dict.fromkeys(shorten(line.removeprefix("E "), _LINE_CHARACTERS) for line in end))
    return "\n".join([line for line in errors if line not in end] + end)


def _excerpt(lines: list[str], with_end: bool) -> str:
    """Shorten output that holds no error. A program's verdict is at its end."""
    text = " ".join(lines)
    if len(text) <= _EXCERPT_CHARACTERS:
        return text
    if not with_end:
        return shorten(text, _EXCERPT_CHARACTERS)
    half = _EXCERPT_CHARACTERS // 2
    return f"{shorten(text, half)} {text[-half:].partition(' ')[2]}"
