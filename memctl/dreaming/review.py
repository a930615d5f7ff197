"""Phase 2: a model judges each fact against its chat, and two planted facts show whether it can."""

from dataclasses import dataclass, field, replace
from random import Random

from memctl.base.tokens import count_tokens
from memctl.dreaming.batch import Batch
from memctl.dreaming.planted import Planted, plant
from memctl.dreaming.prompt import Prompt, ShownMemory
from memctl.evidence.doubts import Source
from memctl.evidence.fact_rules import Finding
from memctl.evidence.proposals import Edits, ProposedEdit, ProposedSkill
from memctl.llm import BadReply, CapReached, Model, ModelError, TooLong
from memctl.records.times import instant
from memctl.workspace.settings import config_folder
from memctl.workspace.templates import template

# Release 0.1.0's name for this prompt. A user's own copy asks for edits by text, and knows of no numbers.
_OLDER_PROMPT = "reconcile.md"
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
    is_proven: bool = False  # Its reply judged both planted facts rightly.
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
    is_proven: bool


@dataclass
class Review:
    """What a model made of a batch."""

    verdicts: list[Verdict] = field(default_factory=list)
    skills: list[SkillVerdict] = field(default_factory=list)
    unanswered: list[Finding] = field(default_factory=list)  # Left out of a reply that went by number.

    def __add__(self, other: "Review") -> "Review":
        return Review(self.verdicts + other.verdicts, self.skills + other.skills, self.unanswered + other.unanswered)


class Reviewer:
    """A model in the reviewer's role, for one run."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._misjudged = 0
        own = config_folder() / "templates"
        self._numbered = not (own / _OLDER_PROMPT).is_file() or (own / "review.md").is_file()
        # A prompt of the user's own may leave things out on purpose, which a rule must not then put in.
        self.takes_new_statements = self._numbered and not (own / "extract.md").is_file()

    def review(self, batch: Batch, memory: ShownMemory, files: Source) -> Review:
        """Review a batch's findings, and ask once more about any that the reply leaves out. Raises a ModelError."""
        findings = [*batch.findings, *(batch.statements if self._numbered else [])]
        first = self._in_parts(batch, sorted(findings, key=lambda one: instant(one.said)), memory, files)
        left_out, first.unanswered = [one for one in first.unanswered if one not in batch.statements], []
        try:
            second = self._in_parts(batch, left_out, memory, files)
        except (BadReply, CapReached):  # The first reply is sound, and has been paid for.
            second = Review()
        answered = [verdict.finding for verdict in second.verdicts] + [verdict.finding for verdict in second.skills]
        return first + replace(second, unanswered=[finding for finding in left_out if finding not in answered])

    def _in_parts(self, batch: Batch, findings: list[Finding], memory: ShownMemory, files: Source) -> Review:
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

    def _ask(self, batch: Batch, findings: list[Finding], memory: ShownMemory, files: Source) -> Review | None:
        """Make one call. Return None if the reply is no review, as when it misjudges a planted fact."""
        system = template("review.md" if self._numbered else _OLDER_PROMPT)
        shown, planted = (
            self._with_planted(batch, findings) if self._numbered else (Batch(batch.sources, findings), None)
        )
        real = {number: one for number, one in enumerate(shown.findings, 1) if one.entry in batch.sources}
        doubts = {number: doubt for number, one in real.items() if (doubt := batch.doubt(one, files))}
        prompt = memory.prompt(shown, doubts, room=self._model.room - count_tokens(system), numbered=self._numbered)
        reply = self._model.ask_json(system, prompt.text, Edits)
        return _graded(reply, prompt, planted) if planted else _by_text(reply)

    def _with_planted(self, batch: Batch, findings: list[Finding]) -> tuple[Batch, Planted]:
        """Put the planted facts in either order, before one of the chats or after the last."""
        dice = Random(f"{findings[0].evidence} {self._misjudged}")
        starts = [place for place, one in enumerate(findings) if not place or one.entry != findings[place - 1].entry]
        place = dice.choice([*starts, len(findings)])
        planted = plant(dice, findings[max(0, place - 1)].said, "\n".join(one["text"] for one in batch.messages))
        pair = dice.sample([planted.true, planted.false], 2)
        sources = batch.sources | {planted.true.entry: planted.messages}
        return Batch(sources, [*findings[:place], *pair, *findings[place:]]), planted


def _by_text(reply: Edits) -> Review:
    return Review(
        [Verdict(edit) for edit in reply.edits], [SkillVerdict(s, None, False) for s in reply.skills or [] if s]
    )


def _is_about_nothing(reply: Edits, prompt: Prompt) -> bool:
    """Say whether a reply has edits, but none about any fact or line, as when a model copies the prompt's example."""

    def is_about_something(edit: ProposedEdit) -> bool:
        words = f"{edit.text or ''}{edit.old or ''}"
        return edit.fact in prompt.facts or edit.line in prompt.lines or any(map(str.isalnum, words))

    is_copy = any(skill and not any(map(str.isalnum, skill.name + skill.body)) for skill in reply.skills or [])
    return is_copy or (bool(reply.edits) and not any(map(is_about_something, reply.edits)))


def _graded(reply: Edits, prompt: Prompt, planted: Planted) -> Review | None:
    answers = [(edit, prompt.facts.get(edit.fact or 0)) for edit in reply.edits]
    if (grade := planted.grade(answers)) is False or (not grade and _is_about_nothing(reply, prompt)):
        return None
    is_proven = bool(grade)
    review = Review()
    for edit, finding in answers:
        if not planted.is_about(edit, finding):
            review.verdicts.append(Verdict(edit, finding, prompt.lines.get(edit.line or 0), is_proven))
    for skill in filter(None, reply.skills or []):
        finding = prompt.facts.get(skill.fact or 0)
        if finding not in (planted.true, planted.false) and not planted.is_named_in(
            f"{skill.description} {skill.body}"
        ):
            review.skills.append(SkillVerdict(skill, finding, is_proven))
    if any(finding for _, finding in answers):
        answered = {edit.fact for edit in reply.edits if edit.op != "remove"}
        answered |= {verdict.skill.fact for verdict in review.skills}
        real = {number: one for number, one in prompt.facts.items() if one.entry != planted.true.entry}
        review.unanswered = [finding for number, finding in real.items() if number not in answered]
        # Silence about the planted facts alone proves nothing. A reply that also skips real ones has not done its job.
        if review.unanswered and not answered & (prompt.facts.keys() - real.keys()):
            return None
    return review
