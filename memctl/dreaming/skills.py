"""A skill that a model proposes or amends. Agents will follow it, so it must come from the user's own chats."""

import re
from dataclasses import replace

from memctl.base.redaction import redact
from memctl.base.text import clean, normalise
from memctl.dreaming.batch import Batch
from memctl.dreaming.review import SkillVerdict
from memctl.evidence.doubts import SourceText
from memctl.evidence.extract import Refused, as_line
from memctl.evidence.fact_rules import Finding
from memctl.evidence.sources import Trust, trust_in
from memctl.index.schema import SKILL
from memctl.index.scope import Scope
from memctl.language.triggers import split_triggers
from memctl.language.words import content_words
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.records.times import instant
from memctl.workspace.change import Change
from memctl.workspace.layout import Workspace
from memctl.workspace.skills import Skill, read_skills, render_skill, skill_path

_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
_LONGEST_BODY = 8000
_CODE = re.compile(r"```\w*\n(.*?)```|`([^`\n]+)`", re.S)
_ADDRESS = re.compile(r"\b[a-z]{2,10}://[^\s`)\"']*[\w/>}]")
_BLANK = r"(?:<\w[\w .-]{0,40}>|\$?\{\w[\w-]{0,40}\})"
# Several in one word, as in v<major>.<minor>, are taken as one.
_PLACEHOLDER = re.compile(rf"{_BLANK}(?:[.-]?{_BLANK})*")
_MOST_PLACEHOLDERS = 6
_SHARE_OF_STEPS_SAID, _SHARE_OF_ALL_SAID = 0.5, 0.33
_SHARE_OF_A_DUPLICATE = 0.6
_SHARE_OF_STEPS_KEPT = 0.5


def write_skill(verdict: SkillVerdict, batch: Batch, scope: Scope, workspace: Workspace, change: Change) -> None:
    """Write a new skill for the scope's project, or the new steps of one that has this name. Raises Refused."""
    proposal, skills = verdict.skill, read_skills(workspace)
    existing = [skill for skill in skills if scope.shows(skill.project, SKILL)]
    if any(skill.name == proposal.name for skill in skills if skill not in existing):  # Another project has the name.
        owner = "-".join(re.findall(r"[a-z0-9]+", (scope.project or "general").lower()))
        proposal = proposal.model_copy(update={"name": f"{proposal.name}-{owner}"})
    old = next((skill for skill in existing if skill.name == proposal.name), None)
    if not old and not _NAME.fullmatch(proposal.name):
        raise Refused("a skill's name is lower-case words joined by hyphens")
    path, description, body = skill_path(proposal.name), as_line(proposal.description), redact(clean(proposal.body))
    if not body.strip() or len(body) > _LONGEST_BODY:
        raise Refused(f"a skill's body is 1 to {_LONGEST_BODY:,} characters")
    if not verdict.finding:
        raise Refused("it names no fact")
    finding = verdict.finding.admitted_to(path)
    details = replace(finding, kind="skill", until=None).details()
    if old:
        _check_amendment(old, body, finding, workspace, change)
        _check_steps("", body, batch, change.state, old.body)
        text = old.text.removesuffix(old.body) + f"{body.strip()}\n"
        change.rewrite(path, text.encode(), before := workspace.read(path))
        details |= {"body": text, "old_body": before.decode()}
    else:
        _check_new(proposal.name, description, existing, scope, change.state)
        _check_steps(description, body, batch, change.state, "")
        details["body"] = render_skill(proposal.name, description, body, scope.project)
        details["project"] = scope.project
    change.add(fact_id(path, ""), path, (old and old.description) or description, **details)


def _check_new(name: str, description: str, existing: list[Skill], scope: Scope, state: State) -> None:
    """Skills that the user has deleted count too, so that they stay deleted."""
    known = (fact for fact in state.facts.values() if fact.is_skill)
    own = (fact for fact in known if scope.shows(fact.project, SKILL) or fact.file == skill_path(name))
    written = [(fact.file.split("/")[1], fact.text) for fact in own]
    if fact_id(skill_path(name), "") in state.erased:
        raise Refused("that skill was forgotten")
    words = content_words(f"{name.replace('-', ' ')} {description}")
    for other_name, other_description in [(skill.name, skill.description) for skill in existing] + written:
        other = content_words(f"{other_name.replace('-', ' ')} {other_description}")
        if other_name.lower() == name or len(words & other) >= _SHARE_OF_A_DUPLICATE * len(words | other):
            raise Refused(f"it duplicates the skill {other_name}")


def _check_amendment(old: Skill, body: str, finding: Finding, workspace: Workspace, change: Change) -> None:
    id = fact_id(old.path, "")
    if normalise(body) == normalise(old.body) or old.path in change.rewrites:
        raise Refused(f"it duplicates the skill {old.name}")
    if id in change.state.erased:
        raise Refused("that skill was forgotten")
    if finding.trust < Trust.USER:
        raise Refused("only the user's own words can change a skill")
    if (fact := change.state.facts.get(id)) and instant(finding.said) < instant(fact.said):
        raise Refused(f"an older statement ({finding.said[:10]}) cannot change a newer skill ({fact.said[:10]})")
    if old.text != workspace.read(old.path).decode(errors="replace").replace("\r\n", "\n").removeprefix("\ufeff"):
        raise Refused("the skill holds a secret or other text that no model is shown, which would be lost")
    if SourceText(body).share_of(old.body) < _SHARE_OF_STEPS_KEPT:
        raise Refused("it drops most of the skill's steps")


def _check_steps(description: str, body: str, batch: Batch, state: State, old_body: str) -> None:
    """The steps come from these chats, from lines that earlier chats left, or from the skill as it was."""
    lines = [fact.text for fact in state.lines("live") if fact.by != "agent" or fact.evidence]

    def said(least: Trust) -> str:
        return "\n".join([old_body, *lines, *(one["text"] for one in batch.messages if trust_in(one) >= least)])

    ran = [message["command"] for message in batch.messages if "command" in message]
    given, text = "\n".join([said(Trust.HEARSAY), *ran]), f"{split_triggers(description)[0]}\n{body}"
    source, commands = SourceText(given), normalise(given)
    # A description says when to use the steps, which the user seldom does.
    if source.share_of(body) < _SHARE_OF_STEPS_SAID or source.share_of(text) < _SHARE_OF_ALL_SAID:
        raise Refused("most of its words are not in the conversation")
    for line in (line for parts in _CODE.findall(text) for line in "".join(parts).splitlines()):
        if not _occurs(normalise(line), commands):
            raise Refused("it has a command that nobody gave")
    if not all(_occurs(address, said(Trust.FOREIGN)) for address in _ADDRESS.findall(text)):
        raise Refused("it has an address that the user did not give")


def _occurs(command: str, text: str) -> bool:
    """Whether the text has the command, with any one word for each placeholder."""
    parts = _PLACEHOLDER.split(command)
    if command in text or len(parts) > _MOST_PLACEHOLDERS + 1:
        return command in text
    return re.search(r"\S{1,100}?".join(map(re.escape, parts)), text) is not None
