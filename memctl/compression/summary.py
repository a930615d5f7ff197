"""The message that stands in for what was cut."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from memctl.compression.extractive import ASKED, FILES, IDENTIFIERS, Notes
from memctl.compression.messages import Item
from memctl.compression.shrinking import LONGEST_ID_IN_TOKENS
from memctl.compression.tasks import HEADING, Task, render_tasks
from memctl.compression.tokens import Count, message_tokens
from memctl.formats.fields import Json
from memctl.formats.noise import SUMMARY
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.llm import Model

Summarizer = Literal["smart", "extractive", "hybrid"]

_SAVED = re.compile(r"^Saved as (m\w+)(?: to (m\w+))?; .*", re.M)
_MODELS_SHARE = 0.6
_SEAM_TOKENS = 3


@dataclass
class Material:
    """What a summary is made from."""

    cut: list[Item]
    kept_text: str
    ids: list[str]
    tasks: list[Task]

    @property
    def earlier(self) -> str:
        """What earlier summaries say, less their frames."""
        bodies = (
            item.speech.removeprefix(SUMMARY).partition(f"\n{HEADING}\n")[0] for item in self.cut if item.is_summary
        )
        return _SAVED.sub("", "\n".join(bodies)).strip()

    @property
    def new(self) -> list[Item]:
        """The cut messages that are not earlier summaries."""
        return [item for item in self.cut if not item.is_summary]


def frame_tokens(items: list[Item], tasks: list[Task], saves: bool, count: Count) -> int:
    """Count what a summary costs before its body: the heading, the ids and the open tasks."""
    ids = [LONGEST_ID_IN_TOKENS, LONGEST_ID_IN_TOKENS.replace("1", "2")] if saves or _earlier_ids(items) else []
    return message_tokens(_message(ids, "", tasks), count) + _SEAM_TOKENS


def summary_message(material: Material, body: str) -> Json:
    """Put the heading, the ids and the open tasks around a body."""
    return _message(_earlier_ids(material.cut) + material.ids, body, material.tasks)


def extractive_body(material: Material, room: int, count: Count) -> str:
    """Summarise in `room` tokens with no model."""
    return Notes(material.earlier, material.new, material.kept_text).render(room, count)


def written_body(material: Material, summarizer: Summarizer, model: "Model", room: int, count: Count) -> str:
    """Have the model write the summary. `hybrid` adds the user's own words, and the names that the model left out."""
    from memctl.compression.narration import narrate

    share = 1 if summarizer == "smart" else _MODELS_SHARE
    story = narrate(model, material.earlier, material.new, int(room * share), count)
    if summarizer == "smart":
        return story
    notes = Notes(material.earlier, material.new, f"{material.kept_text}\n{story}")
    return f"{story}\n{notes.render(room - count(story) - 1, count, (ASKED, FILES, IDENTIFIERS))}".strip()


def _earlier_ids(items: list[Item]) -> list[str]:
    return [id for item in items if item.is_summary for pair in _SAVED.findall(item.speech) for id in pair if id]


def _message(ids: list[str], body: str, tasks: list[Task]) -> Json:
    ends = " to ".join(dict.fromkeys(map(short, ids[:1] + ids[-1:])))
    saved = f"Saved as {ends}; use `memctl show ID` or `memctl search`." if ids else ""
    return {"role": "user", "content": "\n".join(filter(None, [SUMMARY, saved, body, render_tasks(tasks)]))}
