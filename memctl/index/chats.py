"""Cutting a conversation's messages into passages, with what only the whole turn shows.

That is which reply closed the turn, how each command went, what fixed each error, and what is no longer true.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby

from memctl.base.text import normalise, one_line
from memctl.index import passages as forms
from memctl.index.corrections import Correction, Ending
from memctl.index.passages import Part, describe_media, split
from memctl.records.types import Message
from memctl.records.work import Run, Turn, command_names, main_steps, split_here_documents

# An agent's reply packs a change into each line, so shorter passages hold more evidence for each token.
_LONGEST_IN_WORK = 200
_TRAILER = r"(?im)^[\w-]+-by: .*$"  # Of a commit's message.
_SENTENCE_START = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？])|(?<=\S)(?=[ \t]*\n)")


def turn_parts(turn: Turn, corrections: Mapping[str, Correction], *, is_work: bool) -> list[list[Part]]:
    """Cut each message of a turn into passages. `is_work` says that its conversation is a coding agent's."""
    known = [corrections.get(message["id"], {}) for message in turn.messages]
    endings = [ending for correction in known for ending in correction.get("endings", [])]
    calls = {message["call"]: message for message in turn.messages if "action" in message and "call" in message}
    runs, outcome = {run.call["id"]: run for run in turn.runs}, turn.outcome
    last_plan = next((message for message in reversed(turn.messages) if message.get("action") == "plan"), None)
    found = []
    for message, correction in zip(turn.messages, known, strict=True):
        if run := runs.get(message["id"]):
            parts = _run_parts(run)
        elif "action" in message:
            parts = _call_parts(message, is_last_plan=message is last_plan)
        elif call := calls.get(message.get("call", "")):
            parts = _result_parts(message, call)
        else:
            parts = _speech_parts(message, _LONGEST_IN_WORK if is_work else forms.LONGEST)
        if endings:
            parts = [piece for part in parts for piece in _with_endings(part, endings)]
        if correction.get("status") == "outdated":
            parts = [part._replace(ended=message["at"]) for part in parts]
        if is_work and message is outcome:
            parts = [part._replace(closing=True) for part in parts]
        found.append(parts + [Part(*media, is_extra=True) for media in describe_media(message)])
    _link_fixes(turn, found)
    return found


def _speech_parts(message: Message, longest: int) -> list[Part]:
    found = split(message["text"], longest)
    return [Part(*part) for part in (forms.with_rules(found) if message["role"] == "user" else found)]


def _run_parts(run: Run) -> list[Part]:
    """Cut a command into passages. Its here-documents, such as a commit's message, stand apart from it."""
    command, documents = split_here_documents(run.command or run.call["text"])
    outcome = forms.FAILED if run.failed else forms.PASSED if run.passed else forms.RAN
    form = outcome if main_steps(run.command) else forms.LOOKED
    inner = forms.COMMIT if run.result and run.result.get("commits") else forms.OUTPUT
    texts = (re.sub(_TRAILER, "", text) for text in documents)
    return [
        *(Part(form, part) for _, part in split(command)),
        *(Part(inner, part, is_extra=True) for text in texts for _, part in split(text, _LONGEST_IN_WORK)),
    ]


def _call_parts(call: Message, *, is_last_plan: bool) -> list[Part]:
    if call["action"] == "plan":  # Each list replaces the one before it.
        form, text = forms.TODO if is_last_plan else forms.OUTPUT, "; ".join(call.get("todos", []))
    elif call["action"] == "delegate":
        form, text = forms.OUTPUT, call["text"]
    else:
        form, text = forms.EDIT if call["action"] == "edit" else forms.READ, ", ".join(call.get("paths", []))
    return [Part(form, part) for _, part in split(text or call["text"])]


def _result_parts(result: Message, call: Message) -> list[Part]:
    errors = "\n".join(result.get("errors", []))
    is_receipt = call["action"] in ("edit", "plan")
    output = "" if is_receipt or one_line(result["text"]) == one_line(errors) else result["text"]
    commits = [f"{commit['hash']} {commit['subject']}" for commit in result.get("commits", [])]
    return [
        *(Part(forms.OUTPUT, part) for _, part in split(output)),
        *(Part(forms.ERROR, part, is_extra=bool(output)) for _, part in split(errors, _LONGEST_IN_WORK)),
        *(Part(forms.COMMIT, part, is_extra=True) for commit in commits for _, part in split(commit)),
    ]


def _link_fixes(turn: Turn, parts: list[list[Part]]) -> None:
    """Point each error at the passages between its last appearance and the run of that command which lacks it."""
    if not any(run.errors and not run.passed for run in turn.runs):
        return
    places = {message["id"]: place for place, message in enumerate(turn.messages)}
    starts = list(accumulate(map(len, parts), initial=0))
    # Going backwards, the latest run of each command that was seen, and the fix that its error led to.
    later: dict[str, tuple[Run, tuple[int, int] | None]] = {}
    for run in reversed(turn.runs):
        if not run.result:
            continue
        names, place, fix = command_names(run.command), places[run.result["id"]], None
        reruns = [later[name] for name in names if name in later]
        if run.errors and not run.passed and reruns:
            rerun, its_fix = min(reruns, key=lambda found: places[found[0].call["id"]])
            is_same = not rerun.passed and _without_numbers(run.errors[0]) in map(_without_numbers, rerun.errors)
            fix = its_fix if is_same else (starts[place + 1], starts[places[rerun.call["id"]] + 1])
        for number, part in enumerate(parts[place]):
            if fix and part.form == forms.ERROR:
                here = starts[place] + number
                parts[place][number] = part._replace(fix_start=fix[0] - here, fix_end=fix[1] - here)
        later |= dict.fromkeys(names, (run, fix))


def _without_numbers(error: str) -> str:
    return re.sub(r"\d+", "", error)


def _with_endings(part: Part, endings: list[Ending]) -> Iterator[Part]:
    """Split a passage so that the sentences which are no longer true stand apart, each with the time that it ended."""
    sentences = _SENTENCE_START.split(part.text)
    for ended, group in groupby(sentences, key=lambda sentence: _end_of(sentence, endings)):
        if (text := "".join(group)).strip():
            yield part._replace(text=text, ended=ended)


def _end_of(sentence: str, endings: list[Ending]) -> str | None:
    return next((ending["at"] for ending in endings if _says(sentence, ending)), None)


def _says(sentence: str, ending: Ending) -> bool:
    """Say whether a sentence is the quote of a fact that has ended, or an echo of it."""
    from memctl.language.words import content_words

    own, quoted = content_words(sentence), content_words(ending["quote"])
    if normalise(ending["quote"]) in normalise(sentence):
        return True
    shared = own & quoted
    has_its_number = any(len(word) > 2 and any(map(str.isdigit, word)) for word in shared)
    return has_its_number or (len(shared) >= min(2, len(own)) > 0 and 2 * len(shared) >= min(len(own), len(quoted)))
