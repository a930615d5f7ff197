"""Phase 2: a model judges each fact against its chat, and two planted facts show whether it can."""

from dataclasses import dataclass, field, replace
from random import Random

from memctl.base.tokens import count_tokens
from memctl.dreaming.batch import Batch
from memctl.dreaming.planted import Planted, plant
from memctl.dreaming.prompt import Prompt, ShownMemory
from memctl.evidence.doubts import SourceText
from memctl.evidence.fact_rules import Finding
from memctl.evidence.proposals import Edits, ProposedEdit, ProposedSkill
from memctl.llm import BadReply, CapReached, Model, ModelError, TooLong
from memctl.records.times import instant
from memctl.workspace.templates import template

_MOST_MISJUDGED = 2


class TooWeak(ModelError):
    """The model has judged planted facts wrongly too often."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is too weak to be left alone: it twice failed on facts that were planted to test its review. "
            "Nothing of those replies was applied, and their entries stay pending.",
            fix="Use a stronger model, or run `memctl dream --no-llm`.",
        )


@dataclass(frozen=True)
class Verdict:
    """An edit, with what its numbers stand for."""

    edit: ProposedEdit
    finding: Finding | None = None
    line: str | None = None  # An id.
    objection: str = ""  # Why only the user can let it land.

    @classmethod
    def of_silence(cls, finding: Finding) -> "Verdict":
        """Stand in for the answer that a review did not give."""
        return cls(ProposedEdit.model_validate({"op": "add"}), finding, objection="the review gave no answer about it")


@dataclass(frozen=True)
class SkillVerdict:
    """A proposed skill, with the fact that it names."""

    skill: ProposedSkill
    finding: Finding | None


@dataclass
class Review:
    """What a model made of a batch."""

    verdicts: list[Verdict] = field(default_factory=list)
    skills: list[SkillVerdict] = field(default_factory=list)
    unanswered: list[Finding] = field(default_factory=list)  # Left out of the reply.

    def __add__(self, other: "Review") -> "Review":
        return Review(self.verdicts + other.verdicts, self.skills + other.skills, self.unanswered + other.unanswered)


class Reviewer:
    """A model in the reviewer's role, for one run."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._misjudged = 0

    def review(self, batch: Batch, memory: ShownMemory, files: SourceText) -> Review:
        """Review a batch's findings, and ask once more about any that the reply leaves out. Raises a ModelError."""
        findings = [*batch.findings, *batch.statements]
        first = self._in_parts(batch, sorted(findings, key=lambda one: instant(one.said)), memory, files)
        left_out, first.unanswered = [one for one in first.unanswered if one not in batch.statements], []
        try:
            second = self._in_parts(batch, left_out, memory, files)
        except (BadReply, CapReached):  # The first reply is sound, and has been paid for.
            second = Review()
        answered = [verdict.finding for verdict in second.verdicts] + [verdict.finding for verdict in second.skills]
        return first + replace(second, unanswered=[finding for finding in left_out if finding not in answered])

    def _in_parts(self, batch: Batch, findings: list[Finding], memory: ShownMemory, files: SourceText) -> Review:
        if not findings:
            return Review()
        try:
            while not (review := self._ask(batch, findings, memory, files)):
                self._misjudged += 1
                if self._misjudged >= _MOST_MISJUDGED:
                    raise TooWeak(self._model.name)
        except TooLong:
            if len(findings) == 1 or len({one.entry for one in findings}) > 1:  # Then the batch is split instead.
                raise
            half = len(findings) // 2
            first = self._in_parts(batch, findings[:half], memory, files)
            return first + self._in_parts(batch, findings[half:], memory, files)
        return review

    def _ask(self, batch: Batch, findings: list[Finding], memory: ShownMemory, files: SourceText) -> Review | None:
        """Make one call. Return None if the reply is no review, since it does not judge both planted facts rightly."""
        system = template("review.md")
        shown, planted = self._with_planted(batch, findings)
        real = {number: one for number, one in enumerate(shown.findings, 1) if one.entry in batch.sources}
        doubts = {number: doubt for number, one in real.items() if (doubt := batch.doubt(one, files))}
        prompt = memory.prompt(shown, doubts, room=self._model.room - count_tokens(system))
        reply = self._model.ask_json(system, prompt.text, Edits)
        return _graded(reply, prompt, planted)

    def _with_planted(self, batch: Batch, findings: list[Finding]) -> tuple[Batch, Planted]:
        """Put the planted facts in either order, before one of the chats or after the last."""
        dice = Random(f"{findings[0].evidence} {self._misjudged}")
        starts = [place for place, one in enumerate(findings) if not place or one.entry != findings[place - 1].entry]
        place = dice.choice([*starts, len(findings)])
        planted = plant(dice, findings[max(0, place - 1)].said, "\n".join(one["text"] for one in batch.messages))
        pair = dice.sample([planted.true, planted.false], 2)
        sources = batch.sources | {planted.true.entry: planted.messages}
        return Batch(sources, [*findings[:place], *pair, *findings[place:]]), planted


def _graded(reply: Edits, prompt: Prompt, planted: Planted) -> Review | None:
    answers = [(edit, prompt.facts.get(edit.fact or 0)) for edit in reply.edits]
    if not planted.is_judged_rightly(answers):
        return None
    real = {number: one for number, one in prompt.facts.items() if one.entry != planted.true.entry}
    review = Review()
    for edit, finding in answers:
        if not planted.is_about(edit, finding):
            review.verdicts.append(Verdict(edit, finding, prompt.lines.get(edit.line or 0)))
    for skill in filter(None, reply.skills or []):
        if not planted.is_named_in(f"{skill.description} {skill.body}"):
            review.skills.append(SkillVerdict(skill, real.get(skill.fact or 0)))
    answered = {edit.fact for edit in reply.edits if edit.op != "remove"} | {one.skill.fact for one in review.skills}
    review.unanswered = [finding for number, finding in real.items() if number not in answered]
    return review
