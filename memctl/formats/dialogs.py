"""What a person said through a tool: the reason for refusing it, the answer to its question, approval of a plan.

Agents hand all of these to their model as a tool's result.
"""

import re
from typing import Literal

from memctl.formats.fields import Json, first, items, mapping, mappings, parsed, string
from memctl.formats.notices import TURNED_BACK

_OPENING = 400  # Characters.
_BY_THE_USER = re.compile(
    r"(?:Error: )?(?:The user doesn't want to (?:proceed|take this action)|Permission for this tool use was denied"
    r"|(?:Exit code \d+\n)?\[Request interrupted by user"  # Claude Code
    r"|(?:exec command|patch) rejected by user|(?:Wall time: .*\n)?aborted by user"  # Codex
    r"|\[Operation Cancelled\]|Plan rejected\.|Command was cancelled by user"  # Gemini CLI
    r"|Tool execution aborted"  # opencode
    r"|The user (?:rejected (?:permission|this tool call)|denied this operation))"  # opencode, Copilot CLI, Cline
)
# Nobody was there to allow the call, or another call of the same round failed.
_BY_THE_AGENT = re.compile(
    r"(?:Error: )?(?:Claude requested permissions|This command requires approval"
    r"|<tool_use_error>(?:Sibling tool call errored|Cancelled))"
)
_REASON = re.compile(r"(?:the user said|(?:following|User) feedback):\s*", re.I)
_AFTER_THE_REASON = re.compile(r"\n\n(?:Note: The user's next message|The plan is stored at: )|<system-reminder>")
# Claude Code puts its own words here when the user chooses to talk about a question and not answer it.
_NOT_A_REASON = ("The user wants to clarify", "The user has indicated they have provided enough")
_QUOTED_ANSWER = re.compile(r'"([^\n]{1,2000}?)"="(.{0,20000}?)"(?=, "|\. |\.?\Z| user notes| selected preview)', re.S)
_NO_ANSWER = ("", "[No preference]", "Unanswered")


def stopped_by(output: str) -> Literal["user", "agent"] | None:
    """Tell who refused or interrupted a call, if its result says that anyone did."""
    output = output.lstrip()
    if _BY_THE_USER.match(output):
        return "user"
    return "agent" if _BY_THE_AGENT.match(output) or TURNED_BACK in output[:_OPENING] else None


def reason_for_refusal(output: str) -> str:
    """Return what the user typed on refusing a tool, if anything."""
    if not (start := _REASON.search(output, 0, _OPENING)):
        return ""
    reason = _AFTER_THE_REASON.split(output[start.end() :], maxsplit=1)[0].strip()
    return "" if reason.startswith(_NOT_A_REASON) else reason


def answers(arguments: Json, output: str, details: Json) -> list[tuple[str, str]]:
    """Pair each question that a tool asked with the user's answer. `details` is the result as data, where logged."""
    if "afkTimeoutMs" in details:  # The dialog closed by itself.
        return []
    questions = mappings(arguments.get("questions")) or [arguments]
    given = first(details, "answers") or parsed(output).get("answers") or dict(_QUOTED_ANSWER.findall(output[:50_000]))
    if not given and output.startswith(("User responded: ", "User selected: ")):
        given = [output.partition(": ")[2]]
    by_key = mapping(given) or {str(number): answer for number, answer in enumerate(items(given))}
    pairs = []
    for number, question in enumerate(questions):
        asked = string(question.get("question"))
        answer = _answer_text(first(by_key, asked, string(question.get("id")), str(number)))
        notes = string(mapping(mapping(details.get("annotations")).get(asked)).get("notes"))
        if (answer := "\n".join(text for text in (answer, notes) if text not in _NO_ANSWER)) and not question.get(
            "isSecret"
        ):
            pairs.append((asked, answer))
    return pairs + ([("", typed)] if (typed := string(details.get("response"))) else [])


def _answer_text(answer: object) -> str:
    chosen = items(mapping(answer).get("answers") or answer) or [answer]
    return ", ".join(string(choice).removeprefix("user_note: ") for choice in chosen if string(choice))
