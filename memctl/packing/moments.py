"""What is given at each moment of a chat, whatever the agent. No model is called, and a budget is only a ceiling."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from memctl.cues import COMMAND, ERROR, FILE, Act, Cue
from memctl.index.passages import DocumentRow
from memctl.index.reading import IndexReader, StoredHint
from memctl.index.scope import Scope
from memctl.language.triggers import BEFORE, WHEN
from memctl.packing import pack
from memctl.packing.budget import PackBudget, Size
from memctl.packing.options import Pack, PackOptions
from memctl.packing.report import report
from memctl.packing.sections import hint_section
from memctl.packing.select import Selector
from memctl.store import Store
from memctl.workspace.activity import note

MOST_BYTES = 9000  # The agents take 10,000. The rest is for a notice.

MomentKind = Literal["start", "subagent", "prompt", "call", "result"]

_HINTS_SHARE = 0.6  # Of `tool_budget`. The rest is kept for lines with triggers, which no briefing has given.
_FEW_WORDS = 80  # Characters.
# Which cues bring which kinds of hint, and how many for one call.
_HINTS_OF_A_CALL = ((ERROR, "pitfall", 1), (COMMAND, "pitfall", 1), (COMMAND, "direction", 2), (FILE, "decision", 1))


@dataclass(frozen=True)
class Moment:
    """A point in a chat at which memory may be given."""

    kind: MomentKind
    scope: Scope  # The project, the branch, and the chats whose words the agent has already.
    act: Act  # The prompt, or the call with its paths and output.
    agent: str = ""
    continues: str | None = None  # At a start: the chat itself, if it has lost its earlier turns.
    is_first: bool = False  # No prompt with a subject came before this one.
    failed: bool | None = None  # What the agent says of a call's result.
    takes_context: bool = True  # Some agents can only be refused before a call, and told nothing.
    given: Collection[str] = ()  # The `keys` of the packs that the chat has had.
    spent_cues: Collection[str] = ()
    turned_back: Collection[str] = ()  # The lines that have refused one of its calls.
    tool_tokens: int = 0  # What its calls have been given so far.


class Response(NamedTuple):
    """What a moment gets."""

    pack: Pack | None = None
    cause: str = ""
    turns_back: bool = False  # The call is refused this once, with the pack as the reason.
    spent_cues: tuple[str, ...] = ()  # Those that have no more to give to this chat.


def answer(store: Store, moment: Moment) -> Response:
    """Decide what to give at a moment, which is mostly nothing."""
    if moment.kind in ("start", "subagent"):
        return _briefing(store, moment)
    if moment.kind == "prompt":
        return _for_prompt(store, moment)
    found = store.index.read(lambda reader: _for_call(store, reader, moment))
    if found.pack:
        note(store.workspace, "matched", _facts_in(found.pack), store.now())
    return found


def _briefing(store: Store, moment: Moment) -> Response:
    settings = store.workspace.settings
    options = PackOptions(
        min(settings.briefing_budget, settings.pack_budget),
        max_bytes=MOST_BYTES,
        reader="chat" if moment.kind == "start" else "subagent",
        has_tool_hooks=settings.tool_budget > 0,
        continues=moment.continues,
        agent=moment.agent,
    )
    cause = "a subagent's start" if moment.kind == "subagent" else "compaction" if moment.continues else "the start"
    return Response(pack(store, "", options, moment.scope), cause) if options.budget else Response()


def _for_prompt(store: Store, moment: Moment) -> Response:
    """Give the lines that a prompt triggers. Search only for a chat's first, and for one that refers to the past."""
    from memctl.language.prompts import references, refers_back

    prompt, budget = moment.act.text, store.workspace.settings.prompt_budget
    cues = store.index.read(lambda reader: reader.cues(Act(prompt)))
    triggered = [cue.item for cue in cues if cue.kind in (WHEN, BEFORE)]
    named = references(prompt)
    # In a few words around a ticket's number, the ticket is the subject, and the rest would only match by chance.
    is_about_them = any(not name.isdigit() or f"#{name}" in prompt for name in named) and len(prompt) < _FEW_WORDS
    cause = refers_back(prompt) or ("the first prompt" if moment.is_first and not is_about_them else "")
    if not budget or not (cause or triggered or named):
        return Response()
    options = PackOptions(
        budget,
        max_bytes=MOST_BYTES,
        ids=True,
        exclude=moment.given,
        only_relevant=True,
        references=named,
        triggered=triggered,
        agent=moment.agent,
    )
    packed = pack(store, prompt if cause else "", options, moment.scope)
    is_triggered = not set(triggered).isdisjoint(_facts_in(packed))
    if not cause and any(item["kind"] == "message" for item in packed["items"]):
        cause = "a pull request, ticket, commit or branch that it names"
    return Response(packed, " and ".join(filter(None, ["a trigger" * is_triggered, cause])))


def _for_call(store: Store, reader: IndexReader, moment: Moment) -> Response:
    settings, cues = store.workspace.settings, _cues_of_call(reader, moment)
    lines = [cue for cue in cues if cue.kind in (WHEN, BEFORE)]

    def selector(budget: int, given: Collection[str], agent: str = "") -> Selector:
        options = PackOptions(budget, max_bytes=MOST_BYTES, exclude=given, only_relevant=True, agent=agent)
        room = PackBudget(budget, options, mixes_projects=False)
        return Selector(reader, room, moment.scope, options, store.now().date())

    if moment.kind == "call" and settings.tool_budget:
        rows = reader.rows(cue.item for cue in lines if cue.kind == BEFORE and cue.item not in moment.turned_back)
        reasons = selector(MOST_BYTES, ())
        reasons.add_lines([id for id, row in rows.items() if _may_turn_back(row)])
        if reasons.budget.placed:
            return Response(report(reasons), "a trigger, which turned the call back", turns_back=True)
    chosen = selector(max(0, settings.tool_budget - moment.tool_tokens), moment.given, moment.agent)
    causes = []
    if moment.takes_context:
        chosen.add_lines([cue.item for cue in lines])
        causes += ["a trigger"] * bool(chosen.budget.placed)
        spare = Size(round(settings.tool_budget * (1 - _HINTS_SHARE)))
        causes += _add_hints(reader, chosen, cues, moment, spare)
    # What a call has brought, its result cannot bring again.
    kinds = ("call", "result") if moment.kind == "call" and moment.takes_context else (moment.kind,)
    spent = (cue.name(kind) for cue in cues for kind in kinds if moment.takes_context or kind == "call")
    return Response(report(chosen) if causes else None, " and ".join(causes), False, tuple(spent))


def _cues_of_call(reader: IndexReader, moment: Moment) -> list[Cue]:
    """Find the cues that a call really holds, and does not just mention, or print with nothing wrong."""
    from memctl.lessons.shell import name_of, steps_of, without_mentions
    from memctl.records.work import main_steps

    act, errors = moment.act, moment.act.output
    if errors and not moment.failed:
        from memctl.formats.command_output import judge_run

        judged = judge_run(act.text, "\n".join(errors), moment.failed)
        errors = errors if judged.failed else judged.errors
    command = without_mentions(act.text)
    own = reader.cues(Act(command, tool=act.tool, paths=act.paths, output="\n".join(errors)))
    names = [f"{name_of(step)} " for step in steps_of(command)] or [f"{act.tool} "]

    def holds(cue: Cue) -> bool:
        if cue.kind == COMMAND:
            return any(name.startswith(f"{cue.terms.splitlines()[0]} ") for name in names)
        return cue.kind != FILE or not main_steps(command)  # A command that does something with a file has not read it.

    found = list(filter(holds, own))
    # A pipe hides the exit code, so a known error counts in any output but that of `cat` and the like.
    if main_steps(command) or len(names[0].split()) > 1:
        found += [cue for cue in reader.cues(act) if cue.kind == ERROR and cue not in found]
    return [cue for cue in found if cue.name(moment.kind) not in moment.spent_cues]


def _may_turn_back(row: DocumentRow) -> bool:
    """Only the user can stop a call: with a line that they wrote, remembered or pinned."""
    return not row.fact or row.fact.pinned or (row.fact.by == "user" and not row.fact.source)


def _add_hints(reader: IndexReader, selector: Selector, cues: list[Cue], moment: Moment, spare: Size) -> list[str]:
    """Add the best hints that a call's cues bring, and name what brought them."""
    hints = reader.hints((cue.item for cue in cues), moment.scope)
    causes = []
    for cue_kind, kind, most in _HINTS_OF_A_CALL:
        brought = {cue.item for cue in cues if cue.kind == cue_kind}
        fitting = [hint for hint in hints if hint.kind == kind and hint.id in brought and not selector.has_said(hint)]
        if cue_kind == COMMAND:  # The call may be the way out itself.
            fitting = [hint for hint in fitting if not hint.text.endswith(f"Then ran: `{moment.act.text.strip()}`")]
        before = len(selector.budget.placed)
        best = _nearest_first(fitting, moment.act.text)[:most] if kind == "pitfall" else fitting[:most]
        selector.add_sections(map(hint_section, best), "query", spare=spare, cut=False)
        causes += [f"its {cue_kind}"] * (len(selector.budget.placed) > before)
    return list(dict.fromkeys(causes))


def _nearest_first(pitfalls: Iterable[StoredHint], command: str) -> list[StoredHint]:
    """One error can come from several programs. Those of the one that ran come first."""
    return sorted(pitfalls, key=lambda hint: hint.text.removeprefix("- `").partition(" ")[0] not in command)


def _facts_in(packed: Pack) -> list[str]:
    return [item["id"] for item in packed["items"] if item["kind"] == "fact"]
