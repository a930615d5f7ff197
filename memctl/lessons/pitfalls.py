"""Pitfalls: calls that failed, with what got past the error. They are given as a record, and never as advice."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple, TypedDict

from memctl.base.text import plural, shorten
from memctl.cues import COMMAND, ERROR, signature
from memctl.language.prose import listed
from memctl.lessons.guards import is_destructive, is_refusal, overrides
from memctl.lessons.hints import Hint, Seen
from memctl.lessons.shell import likeness, name_of, names_in, parts_of, quoted, steps_of, words_of
from memctl.records.work import Run, Turn, main_steps

_CALLS_TO_A_WAY_OUT, _CALLS_TO_A_FIX = 4, 30
_SIMILAR = 0.5
_MOST_CAUSES, _LONGEST_ERROR, _MOST_PATHS = 3, 130, 3
_PROGRAMS_OF_NOISE = 3
_CHATS_TO_END_A_RELAPSE, _CHATS_TO_FADE = 4, 50
# A test, a linter or a compiler found fault with the code. The command did its job.
_RED = (
    r"(?i:\bassert|\bexpect(?:ed|ing)?\b|(?<![\w:.])(?<!port )\d+ (?:tests? )?(?:fail|error|problem)\w*\b(?!:))"
    r"|\bFAIL(?:ED|URES?)?\b"
    r"|^\W*ERROR (?:\S+::|at |collecting)|^(?:[×✗✘✕✖❌]|not ok\b|\d+:\d+ )|\.\w{1,5}(?::\d+:|\(\d+,\d+\))|^CONFLICT "
    r"|\bexit (?:code|status) \d"
)
# Of a failed call's lines, those that say what is wrong, and not just what it was doing.
_GIVES_A_REASON = (
    r"(?i)\b(?:no|not|never|only|already|too|at (?:most|least)|missing|denied|blocked|ignored|modified|bad|refused"
    r"|(?:un|in|il)(?:known|recogni[sz]ed|able|supported|valid|legal)|cannot|must|require\w*|out of)\b|n't\b"
    r"|error|fail|fatal|[^\x00-\u2000]"
)
# A check that did not fail, a program's own hint on how to force it, a bare verdict, or a report on one run elsewhere.
_NO_CAUSE = (
    r"(?i)^hint|(?:passed|skipped)$|^\W*hook id|\b(?:task|job|step|command|script) failed\W*$"
    r"|://\S*\d{6}|\dT\d\d:\d\d:\d\d"
)
_STAGING = r"git add (?!-A|--all|\. )"  # Of named files: to stage all might commit what the user keeps out.
_ORIGIN = r"^\S*: line \d+: |^\(eval\):|^/\S*sh: "


class Cause(TypedDict):
    """A line that may say why a call failed, and what got past it."""

    error: str
    step: str  # The step of the command that it is about.
    is_named: bool  # It names a word of that step.
    then: str  # The step that passed in its place, or the ones after which it passed itself.
    changed: list[str]  # Or else the files that were edited before it passed.


class Failure(TypedDict):
    """A failed call."""

    source: str
    tool: str  # Empty for a shell command.
    causes: list[Cause]  # The likeliest first.
    is_red: bool
    passed_before: int  # How many of the turn's passed steps came before it.


class Calls(TypedDict):
    """What pitfalls are gathered from, in one turn."""

    failures: list[Failure]
    passed: list[str]  # The steps that passed, in order, with only their first words and flags.


def calls_in(turn: Turn) -> Calls:
    """Note a turn's failed calls, with what got past each, and the steps that passed."""
    found = Calls(failures=[], passed=[])
    for place, run in enumerate(turn.calls):
        if run.failed and run.result and (causes := _causes(run, turn.calls[place + 1 : place + _CALLS_TO_A_FIX])):
            tool = "" if "action" in run.call else run.call["name"]
            found["failures"].append(
                Failure(
                    source=run.result["id"],
                    tool=tool,
                    causes=causes,
                    is_red=_is_red(run),
                    passed_before=len(found["passed"]),
                )
            )
        elif run.passed and not run.errors:
            plain = (words for words in map(words_of, _steps(run)) if not overrides(words))
            found["passed"] += [" ".join(words)[:_LONGEST_ERROR] for words in plain]
    return found


def was_given_up(run: Run, later: list[Run]) -> bool:
    """Say whether a failed command was itself the mistake, and a similar one passed in its place."""
    return any(cause["then"] for cause in _causes(run, later))


def _steps(run: Run) -> list[str]:
    """List a command's steps. A call of another tool is one step, with the tool's name for its program."""
    if "action" in run.call:
        return steps_of(run.command)
    return [run.call["text"].replace("(", " ", 1).removesuffix(")")]


def _is_red(run: Run) -> bool:
    return any(re.search(_RED, line) for line in run.errors)


def _causes(run: Run, later: list[Run]) -> list[Cause]:
    """Choose the lines that may be the cause, those that name a word of the command first."""
    steps, lines = _steps(run), [*run.errors, *(run.result["text"].split("\n") if run.result and run.errors else [])]
    found = []
    for line in dict.fromkeys(lines if steps else []):
        is_reason = re.search(_GIVES_A_REASON, line) or (run.errors == [line] and main_steps(run.command))
        if is_reason and signature(line) and not re.search(_RED, line) and not re.search(_NO_CAUSE, line):
            # An error that ends in a colon names what it is about on the next line.
            error = "\n".join(lines[lines.index(line) :][:2]) if line.endswith(":") else line
            likeliest = _likeliest_step(run, parts_of(" ".join(lines)))
            named = max(steps, key=lambda step: (len(_named_words(step, error)), step == likeliest))
            if _named_words(named, error):
                found.append((error, named, True))
            elif line in run.errors:
                found.append((error, likeliest, False))
    # A line that only says "Failed" tells less than one that says why.
    found.sort(key=lambda one: (not one[2], one[0].endswith("Failed")))
    return [_cause(run, later, *one) for one in found[:_MOST_CAUSES]]


def _likeliest_step(run: Run, printed: set[str]) -> str:
    """Guess which step failed: the last that does something, unless the output has the verb of another."""
    steps = [step for step in _steps(run) if not step.startswith("cd ")] or _steps(run)
    acting = [step for step in steps if main_steps(step)] or steps[:1]
    return max(reversed(acting), key=lambda step: name_of(step).rpartition(" ")[2] in printed)


def _named_words(step: str, error: str) -> list[str]:
    """List the words of a step that an error names: its program, a flag, a path, or a name in its script."""
    said, (program, *rest) = parts_of(re.sub(_ORIGIN + r"|\w+://\S+", " ", error)), words_of(step)
    if program == "cd":
        return rest if "cd" in said else []
    marked = [program.rpartition("/")[2], *(word for word in rest if not word.isalpha())]
    in_script = names_in(error) & parts_of(step) if '"…"' in rest else set()
    folders = [word for word in error.split() if "/" in word and any(one.startswith(f"{word}/") for one in rest)]
    return [*(word for word in marked if parts_of(word) and parts_of(word) <= said), *folders, *sorted(in_script)]


def _cause(run: Run, later: list[Run], error: str, step: str, is_named: bool) -> Cause:
    """Follow the calls after a failure to the first that passes with a step like the one that failed."""
    cause = Cause(error=error, step=step, is_named=is_named, then="", changed=[])
    is_guarded = any(map(is_refusal, run.errors))
    between: list[Run] = []
    for other in (one for one in later if one.call.get("action") != "read"):
        if other.call.get("action") == "edit":
            cause["changed"] += [path for path in other.call.get("paths", []) if path not in cause["changed"]]
        elif other.passed and not other.errors and (new := _like(step, other)):
            if not cause["changed"] and not _is_red(run) and len(between) < _CALLS_TO_A_WAY_OUT:
                cause["then"] = _way_out(run, cause, between, other, new)
            # Past a guard, the one way that is surely harmless is to stage what it has put right, and try again.
            is_restaged = re.match(_STAGING, cause["then"]) and cause["then"].partition(" && ")[2] == step
            return cause if is_restaged or not is_guarded else cause | {"then": "", "changed": []}
        between += [other] * (not other.failed)
    return cause | {"changed": []}


def _like(step: str, run: Run) -> str:
    """Find the step of a call that is another try at the given one. Only looking at something is none."""
    program, acts = name_of(step).partition(" ")[0], bool(main_steps(step))
    tries = (one for one in _steps(run) if (main_steps(one) if acts else name_of(one).partition(" ")[0] == program))
    rated = ((likeness(step, one), one) for one in tries)
    return max((one for one in rated if one[0] >= _SIMILAR), default=(0, ""))[1]


def _way_out(run: Run, cause: Cause, between: list[Run], passed: Run, new: str) -> str:
    """Say what was done differently: the step in its new form or, if that is the same, the new steps before it."""
    step = cause["step"]
    if "test" in step and name_of(new) == name_of(step) and new != step and not cause["is_named"]:
        return ""  # Other tests passed.
    if quoted(new, cause["error"]) == quoted(step, cause["error"]):
        done = [one for other in between if other.passed for one in _acts(other, run)]
        before = [one for one in takewhile(new.__ne__, _steps(passed)) if main_steps(one) or one.startswith("cd ")]
        new = " && ".join(one for one in dict.fromkeys([*done, *before]) if one not in _steps(run))
        new += f" && {step}" if new else ""
        if quoted(new, cause["error"]).count(quoted(step, cause["error"]).strip("`")) > 1:
            return ""  # Only a script changed, in a part that is not quoted.
    known = set(words_of(run.command))
    is_unsafe = overrides(words_of(new), known) or overrides(words_of(passed.command), known)
    return "" if is_unsafe or is_destructive(words_of(new), known) else new


def _acts(run: Run, failed: Run) -> list[str]:
    """List what a call did that may have cleared the way for one that had failed."""
    if "action" in run.call:
        return main_steps(run.command)
    return [] if "action" in failed.call else [run.call["name"]]


class _Occurrence(NamedTuple):
    turn: int
    chat: str
    at: str
    failure: Failure
    cause: Cause


def pitfalls(turns: list[Seen[Calls]], objections: dict[int, set[str]]) -> Iterator[Hint]:
    """Gather a project's pitfalls, those of the most chats first.

    `objections` has, by a turn's place, the words with which the user then corrected the agent.
    """
    groups = _grouped(turns)
    objected = (one for group in groups.values() for one in group if one.turn in objections)
    refused = {_added(one) for one in objected if not objections[one.turn] or objections[one.turn] & _added(one)}
    history = _History(turns)
    for subject, group in sorted(groups.items(), key=lambda item: (-len(_chats(item[1])), -item[1][-1].turn)):
        solved = [one for one in group if one.cause["then"] and _added(one) not in refused]
        fixed = [one for one in group if one.cause["changed"] and one.turn not in objections]
        if solved:
            yield _hint(subject, group, _commonest(solved), history)
        elif len(_chats(group)) > 1 and (fixed or not group[-1].failure["is_red"]):
            bare = group[-1]._replace(cause=group[-1].cause | {"then": "", "changed": []})
            yield _hint(subject, group, fixed[-1] if fixed else bare, history)


def _grouped(turns: list[Seen[Calls]]) -> dict[str, list[_Occurrence]]:
    """Group failures by their error and, unless that names what was wrong, by their command."""
    failures = [(place, turn, one) for place, turn in enumerate(turns) for one in turn.note["failures"]]
    # A line that comes with many programs' errors, and names none of them, is the shell's own noise.
    programs = defaultdict(set)
    for failure in (one for *_, one in failures if one["is_red"] or len(one["causes"]) > 1):
        for cause in (one for one in failure["causes"] if not one["is_named"]):
            programs[_signature(cause)].add(name_of(cause["step"]).partition(" ")[0])
    groups = defaultdict(list)
    for place, turn, failure in failures:
        for cause in failure["causes"]:
            if len(programs[_signature(cause)]) < _PROGRAMS_OF_NOISE:
                subject = _signature(cause) if cause["is_named"] else f"{_signature(cause)}\n{name_of(cause['step'])}"
                groups[subject].append(_Occurrence(place, turn.chat, turn.at, failure, cause))
                break
    return groups


def _signature(cause: Cause, *, with_names: bool = True) -> str:
    return signature(cause["error"].partition("\n")[0], with_names=with_names)


def _chats(group: list[_Occurrence]) -> list[str]:
    return list(dict.fromkeys(one.chat for one in group))


def _added(one: _Occurrence) -> frozenset[str]:
    return frozenset(parts_of(" ".join(words_of(one.cause["then"]))) - parts_of(one.cause["step"]))


def _commonest(solved: list[_Occurrence]) -> _Occurrence:
    """Choose the way out that was taken most often, and of those the shortest."""
    taken = Counter(map(_added, solved))
    return max(solved, key=lambda one: (taken[_added(one)], -len(one.cause["then"]), one.turn))


class _History:
    """The steps that passed in a project, by which a pitfall ends."""

    def __init__(self, turns: list[Seen[Calls]]) -> None:
        self._turns, self._passed = turns, defaultdict(list)
        for place, turn in enumerate(turns):
            for number, step in enumerate(turn.note["passed"]):
                self._passed[step.partition(" ")[0]].append(((place, number), step))

    def has_ended(self, form: tuple[str, ...], group: list[_Occurrence]) -> bool:
        """Say whether a failing form has passed since it last failed.

        One that has come back after passing has to pass in several chats, or to pass far more often than it fails.
        """
        first, last = ((one.turn, one.failure["passed_before"]) for one in (group[0], group[-1]))
        passes = [
            when
            for when, step in self._passed[form[0].partition(" ")[0]]
            if when >= first and f"{step} ".startswith(f"{form[0]} ") and all(_has(step, word) for word in form[1:])
        ]
        chats = {self._turns[when[0]].chat for when in passes if when >= last}
        has_relapsed = any(when < last for when in passes)
        is_mostly_fine = len(passes) > 3 * len(group)
        return is_mostly_fine or len(chats) >= (_CHATS_TO_END_A_RELAPSE if has_relapsed else 1)

    def has_faded(self, last: _Occurrence) -> bool:
        return len({turn.chat for turn in self._turns[last.turn :]}) > _CHATS_TO_FADE


def _has(step: str, word: str) -> bool:
    """Say whether a step has a word, or a path below it."""
    return any(f"{own}/".startswith(f"{word}/") for own in step.split())


def _hint(subject: str, group: list[_Occurrence], shown: _Occurrence, history: _History) -> Hint:
    cause, chats, form = shown.cause, _chats(group), _failing_form(shown)
    error = shorten(re.sub(_ORIGIN, "", cause["error"]), _LONGEST_ERROR).rstrip(".:").removeprefix("- ")
    times = f"in {plural(len(chats), 'chat')}" if len(chats) > 1 else f"on {shown.at[:10]}"
    step = shown.failure["tool"] if shown.failure["tool"] and not cause["then"] else cause["step"]
    text = f"{quoted(step, error)} failed {times}: {error}."
    if cause["then"]:
        text += f" Then ran: {quoted(cause['then'], error)}"
    elif cause["changed"]:
        text += f" It passed after changes to {listed(cause['changed'], _MOST_PATHS, ', ')}"
    holds = not (cause["changed"] or history.has_ended(form, group))
    recurs = holds and len(chats) > 1 and not history.has_faded(group[-1])
    cues = [(ERROR, terms) for terms in _error_terms(cause)]
    if holds and (terms := _warning_terms(shown, form, recurs)):
        cues.append((COMMAND, terms))
    sources = list(dict.fromkeys(one.failure["source"] for one in (shown, *group)))
    return Hint("pitfall", subject, text, group[-1].at, chats, sources, recurs, tuple(cues))


def _error_terms(cause: Cause) -> Iterator[tuple[str, ...]]:
    """List the errors that bring a pitfall. One that says little, or is about another name, needs the same command."""
    name, has_way_out = name_of(cause["step"]), cause["then"] or cause["changed"]
    yield (_signature(cause),) if cause["is_named"] or has_way_out else (_signature(cause), name)
    if cause["then"] and cause["is_named"] and _signature(cause, with_names=False) != _signature(cause):
        yield _signature(cause, with_names=False), name


def _warning_terms(one: _Occurrence, form: tuple[str, ...], recurs: bool) -> tuple[str, ...]:
    """Choose the words of a command that bring a pitfall before its error does, if they are what is at fault."""
    name, then = form[0], one.cause["then"]
    if any(word.startswith("-") for word in form[1:]):
        return (name,) if recurs and " " in name else form
    is_replaced = bool(then) and name not in then and (" " in name or one.cause["is_named"])
    return form if is_replaced or (recurs and (one.cause["is_named"] or not then)) else ()


def _failing_form(one: _Occurrence) -> tuple[str, ...]:
    """Name what fails: the command, and those of its words that the error names or that the way out dropped."""
    step, kept = one.cause["step"], words_of(one.cause["then"])
    name, named = name_of(step), _named_words(step, one.cause["error"])
    program = name.partition(" ")[0]
    if one.failure["tool"] or (named == [program] and program not in kept):
        return (program,)
    own = [word for word in words_of(step) if word not in name.split() and parts_of(word)]
    dropped = [word for word in own if kept and word not in kept]
    return name, *([word for word in named if word not in name.split() and word not in program] or dropped)
