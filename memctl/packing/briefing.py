"""The briefing: what is given at the start of a chat or of a subagent, and by `pack` with no query."""

from collections.abc import Iterator
from datetime import date
from itertools import accumulate

from memctl.base.text import plural
from memctl.index.reading import IndexReader, StoredHint
from memctl.index.scope import Scope
from memctl.packing.budget import Size
from memctl.packing.in_git import Repositories
from memctl.packing.options import PackOptions
from memctl.packing.recap import Recaps
from memctl.packing.sections import hint_section, remark
from memctl.packing.select import Selector

_WORKING_SHARE_BESIDE_RECAPS, _HINTS_SHARE = 0.7, 0.4
# The most tokens for each kind of hint. Further down the ranking they help too seldom, whatever room is left.
_ALLOWANCES = {"pitfall": 350, "command": 70, "direction": 680}
_EARLIER_CHATS, _EARLIER_CHATS_OF_ALL_PROJECTS = 3, 8
_HOW_TO_SEARCH = '- For more, use the memctl search tool, or run: memctl search --project . "WORDS"'


def brief(
    reader: IndexReader,
    selector: Selector,
    scope: Scope,
    options: PackOptions,
    included: list[str],
    today: date,
    repositories: Repositories,
) -> None:
    """Add the rules, where the work was left, and what the project's chats have taught."""
    if options.only_relevant or options.facts_only:
        selector.add_working_set(included, [], 0 if options.only_relevant else 1)
        if options.facts_only:
            selector.add_background(history=False)
            selector.add_triggered()
        return
    recaps, is_chat = Recaps(reader, scope, repositories), options.reader != "subagent"
    own = list(recaps.of_own(options.continues)) if options.continues else []
    earlier = _EARLIER_CHATS_OF_ALL_PROJECTS if scope.every_project else _EARLIER_CHATS
    chats = own or (list(recaps.of_latest(earlier)) if is_chat and not options.continues else [])
    hints = [] if scope.tags else reader.briefed_hints(scope)
    if chats or hints:
        selector.add_working_set(included, [], _WORKING_SHARE_BESIDE_RECAPS, learned=False)
        selector.add_sections(chats[:1], "recent")
    selector.add_working_set(included, [], 1, learned=not (chats or hints))
    if is_chat and (count := reader.waiting()) and not scope.as_of:
        line = f"- {plural(count, 'change')} to this memory. The user can decide with: memctl dream --review"
        selector.add_sections([remark("Waiting for the user", line, today)], "recent")
    selector.add_companions()
    if chats or hints:
        sections = list(map(hint_section, _chosen(hints, _ALLOWANCES, selector, is_chat)))
        passages = {one.text: one for heading, lines in sections for one in (heading, *lines)}
        wanted = Size(sum(passage.tokens for passage in passages.values()))
        spare = Size(*map(min, selector.share(_HINTS_SHARE), wanted))
        room = selector.budget.room.tokens
        selector.add_learned(spare)
        # A model has drawn its lines from the same words, so the weakest quotations yield, but never more than half.
        yielded = min(room - selector.budget.room.tokens, _ALLOWANCES["direction"]) // 2
        allowances = _ALLOWANCES | {"direction": _ALLOWANCES["direction"] - yielded}
        selector.add_hot_facts(spare)
        selector.add_sections(map(hint_section, _chosen(hints, allowances, selector, is_chat)), "recent", cut=False)
        selector.add_sections(chats[1:], "recent", cut=False)
        selector.add_learned(Size())
    selector.add_background(history=is_chat and not scope.project)
    selector.add_triggered()
    if options.reader == "chat" and chats and scope.project:
        selector.add_sections([remark("Earlier chats", _HOW_TO_SEARCH, today)], "recent", cut=False)


def _chosen(
    hints: list[StoredHint], allowances: dict[str, int], selector: Selector, is_chat: bool
) -> Iterator[StoredHint]:
    """Take the best hints of each kind that no line already says. A subagent is not told of the user's habits.

    A line takes the place of a hint that it covers, so no weaker hint moves up.
    """
    for kind, allowance in allowances.items():
        found = [hint for hint in hints if hint.kind == kind]
        if is_chat or kind == "pitfall":
            totals = accumulate(hint.tokens for hint in found)
            best = (hint for hint, total in zip(found, totals, strict=True) if total <= allowance)
            yield from (hint for hint in best if not selector.has_said(hint))
