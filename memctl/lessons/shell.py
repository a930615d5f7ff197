"""Shell commands as lessons compare and quote them."""

import re
from itertools import dropwhile, takewhile

from memctl.base.text import shorten
from memctl.records.work import all_steps, main_steps

_LONGEST_QUOTED, _LONGEST_STEP = 40, 100
_QUOTED = r"""\"(?:[^"\\]|\\.)*+"|'[^']*+'"""
_QUOTED_WORDS = rf"(?=.[^\"']* )(?:{_QUOTED})"
_MESSAGE = rf" (?:-[a-z]*m|--(?:message|title|body|notes))[ =](?:{_QUOTED})"
_LONG_PATH = r"(?<![\w.])/(?:[^\s/]+/){3,}(?=[^\s/]+/[^\s/]+/)"


def words_of(step: str) -> list[str]:
    """Split a step into its words. A long quoted text, such as a commit's message, is no part of its form."""
    has_quotes = '"' in step or "'" in step
    return (
        re.sub(_QUOTED, lambda found: found[0] if _is_short(found[0]) else '"…"', step) if has_quotes else step
    ).split()


def quoted(step: str, error: str) -> str:
    """Write a step as a hint quotes it. Of a long quoted text, such as a script, only what the error names is kept."""
    named = names_in(error)

    def abridge(found: re.Match[str]) -> str:
        if _is_short(found[0]):
            return found[0]
        lines = [line.strip() for line in found[0][1:-1].split(";") if named and named <= parts_of(line)]
        return f'"{shorten(lines[0] + " …", _LONGEST_QUOTED + 10)}"' if lines else '"…"'

    text = re.sub(_LONG_PATH, "…/", re.sub(_QUOTED, abridge, step)).replace("`", "'")
    return f"`{shorten(text, _LONGEST_STEP)}`"


def names_in(error: str) -> set[str]:
    """Collect the words that an error puts in quotes."""
    return parts_of(" ".join(re.findall(r"(?<!\w)['\"`‘]([^'\"`’ ]+)['\"`’]", error)))


def name_of(step: str) -> str:
    """Name a step by its program and the plain words that follow at once: `gh pr diff`."""
    program, *rest = list(dropwhile(lambda word: "=" in word, step.split())) or [""]
    return " ".join([program, *takewhile(lambda word: re.fullmatch(r"[a-z][a-z:-]*", word), rest[:2])])


def likeness(one: str, other: str) -> float:
    """Rate from 0 to 1 how much two steps have in common, by the words in them. A path counts by its last part."""
    ours, theirs = (parts_of(re.sub(r"(?<!\S)\S*/(?=\w)", "", step)) for step in (one, other))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def parts_of(text: str) -> set[str]:
    """Collect the words in a step or an error, also those inside its paths, flags and quotes."""
    return set(re.findall(r"[^\W\d]\w*", text.casefold()))


def steps_of(command: str) -> list[str]:
    """List every step of a command, also those that only look or change folder, but not `echo`."""
    steps = (step.replace(" 2>/dev/null", "") for step in all_steps(command))
    return [step for step in steps if step and not step.startswith(("echo ", "#"))]


def without_mentions(command: str) -> str:
    """Take out the words that a command only writes or looks for: its documents, messages and search patterns."""
    steps = (re.sub(_MESSAGE if main_steps(step) else _QUOTED_WORDS, "", step) for step in all_steps(command))
    return "\n".join(steps)


def _is_short(text: str) -> bool:
    return len(text) <= _LONGEST_QUOTED and "$(" not in text
