"""Random work on two machines and in the remote's web editor, checked against the promises.

The last thing that a person did to a line holds on both machines, and no text that a person typed disappears unless a
person removed it. `--sequences 1-2000` runs that many, and a failure names the seed that repeats it.
"""

import os
import random
import re
import shutil
import subprocess
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

import pytest
from conftest import git, run_memctl
from scenes import MEMORY, USER, files_holding, is_in_git, records, write_chat

from memctl.records import times

FILES = (MEMORY, USER)
THINGS = ("kayak", "violin", "tractor")
HIDDEN = re.compile(r"hunter\d+x|whisper\d+x")
STEPS, SECONDS_BETWEEN_STEPS, LARGEST_SKEW = 14, 10, 3


def visible(line):
    return " ".join(re.sub(r"hunter\d+x", "[REDACTED]", re.sub(r"<private>.*?</private>", "", line)).split())


class Act(NamedTuple):
    """A hand edit is noticed only later, so all that memctl can know is that it lies between two steps."""

    last: int
    first: int
    outcome: str  # "written", "restored", "deleted" or "forgotten"


class Clone:
    def __init__(self, root, skew):
        self.root, self.skew = root, skew
        self.recorded = self.lines()  # As memctl last saw them.
        self.touched, self.saved = {}, {}  # The step at which each line was first edited, and each file last saved.

    def text(self, file):
        return (self.root / file).read_text()

    def lines(self):
        texts = {file: re.sub(r"(?ms)^<private>$.*?</private>", "", self.text(file)) for file in FILES}
        found = [(file, visible(line)) for file, text in texts.items() for line in text.splitlines()]
        return [(file, line) for file, line in found if line.startswith(("- ", "Paragraph"))]

    def hidden(self):
        return {token for file in FILES for token in HIDDEN.findall(self.text(file))}


class World:
    def __init__(self, folder, seed, monkeypatch):
        self.dice, self.folder, self.monkeypatch = random.Random(seed), folder, monkeypatch
        skews = [self.dice.uniform(-LARGEST_SKEW, LARGEST_SKEW) for _ in range(3)]
        *self.machines, self.web = (Clone(folder / name, skew) for name, skew in zip("abw", skews, strict=True))
        self.start, self.step, self.story = datetime.now() + timedelta(minutes=1), 0, []
        self.acts = defaultdict(list, {line: [Act(0, 0, "written")] for line in self.web.recorded})
        self.typed = {}  # Each secret or private word that nobody has removed: its machine, and its line if it has one.
        self.secrets = set()  # Those that the user has not put into git.

    def play(self):
        on_machines = {
            self.type_line: 5, self.edit_line: 3, self.delete_line: 3, self.type_prose: 1, self.remember: 2,
            self.undo: 2, self.forget: 1, self.dream: 0.5, self.commit: 1, self.revert: 2, self.sync: 5,
            self.use_web_editor: 1,
        }  # fmt: skip
        for self.step in range(1, STEPS + 1):
            action, clone = (
                self.dice.choices(list(on_machines), list(on_machines.values()))[0],
                self.dice.choice(self.machines),
            )
            self.story.append(f"{self.step} {clone.root.name}: {action.__name__}")
            action(clone)
        one, other = self.dice.sample(self.machines, 2)
        # The fourth is for a secret that the user committed, which the other machine commits again without it.
        for self.step, clone in enumerate((one, other, one, other), STEPS + 1):
            self.story.append(f"{self.step} {clone.root.name}: sync")
            self.sync(clone)

    # What a person does

    def type_line(self, clone):
        file, line = self.dice.choices(FILES, (4, 1))[0], f"- {self.any_fact()}"
        if clone is not self.web:
            line += self.dice.choice(
                ["", "", f" <private>whisper{self.step}x</private>", f", and its password is hunter{self.step}x"]
            )
        if (file, visible(line)) not in clone.lines():
            self.save(clone, file, f"{clone.text(file)}{line}\n")

    def type_prose(self, clone):
        file = self.dice.choice(FILES)
        block = self.dice.choice([f"Paragraph {self.step}.", f"<private>\n- whisper{self.step}x\n\nMore.\n</private>"])
        self.save(clone, file, f"{clone.text(file)}\n{block}\n\n")

    def edit_line(self, clone):
        if found := self.any_line(clone, "- The "):
            file, line = found
            edited = re.sub(r"bay \d", f"bay {self.dice.randrange(4)}", line)
            if (file, visible(edited)) not in clone.lines():
                self.save(clone, file, clone.text(file).replace(line, edited))

    def delete_line(self, clone):
        if found := self.any_line(clone, ("- The ", "- Crate", "Paragraph")):
            self.save(clone, found[0], clone.text(found[0]).replace(found[1], ""))

    def remember(self, clone):
        self.run(clone, "remember", fact := self.any_fact())
        self.note((MEMORY, f"- {fact}"), "written")

    def undo(self, clone):
        result = self.run(clone, "undo", "--json", codes=(0, 1))
        for key, outcome in (("added", "restored"), ("removed", "deleted")):
            for fact in result.json[key] if result.code == 0 else []:
                self.note((fact["file"], visible(f"- {fact['text']}")), outcome)

    def forget(self, clone):
        self.run(clone, "remember", f"Filler {self.step}")  # Records the hand edits, so that the ledger lists them.
        thing = self.dice.choice(THINGS)
        adds = [event for event in records(clone.root, "ledger") if thing in event.get("text", "")]
        self.run(clone, "forget", thing, "--yes", codes=(0,) if adds else (0, 1))
        for line in {(event["file"], visible(f"- {event['text']}")) for event in adds}:
            self.note(line, "forgotten")
        self.typed = {token: (by, line) for token, (by, line) in self.typed.items() if thing not in str(line)}
        assert not files_holding(clone.root, thing)

    def dream(self, clone):
        self.run(
            clone, "consolidate", write_chat(f"Remember that Crate {self.step} holds bolts", at="2026-03-01T10:00Z")
        )
        self.run(clone, "dream")

    def commit(self, clone):
        self.secrets -= clone.hidden()
        self.git(clone, "commit", "-am", "By hand")
        clone.saved = dict.fromkeys(clone.saved, self.step)

    def revert(self, clone):
        parents = len(git(clone.root, "log", "-1", "--format=%P").split())
        before = {file: clone.text(file) for file in FILES}
        if self.git(clone, "revert", "--no-edit", *["-m", "1"] * (parents > 1), "HEAD"):
            self.story.append(git(clone.root, "log", "-1", "--format=    %s"))
            for file, text in before.items():
                if (after := clone.text(file)) != text:
                    (clone.root / file).write_text(text)
                    self.save(clone, file, after)
        else:
            self.git(clone, "revert", "--abort")

    def use_web_editor(self, _):
        if not self.web.saved:
            git(self.web.root, "pull", "--quiet", "--ff-only")
            self.web.recorded = self.web.lines()
        self.dice.choice([self.type_line, self.edit_line, self.delete_line, self.revert])(self.web)
        self.commit(self.web)
        git(self.web.root, "push", "--quiet")

    def sync(self, clone):
        self.record(self.web)
        self.run(clone, "sync")

    # Keeping track

    def any_fact(self):
        return f"The {self.dice.choice(THINGS)} is in bay {self.dice.randrange(2)}"

    def any_line(self, clone, start):
        lines = [(file, line) for file in FILES for line in clone.text(file).splitlines(keepends=True)]
        lines = [(file, line) for file, line in lines if line.startswith(start)]
        return self.dice.choice(lines) if lines else None

    def clock(self, clone):
        return self.start + timedelta(seconds=self.step * SECONDS_BETWEEN_STEPS + clone.skew)

    def save(self, clone, file, text):
        lines, hidden = clone.lines(), clone.hidden()
        old = clone.text(file).splitlines()
        self.story.append(f"    {clone.root.name}/{file} {set(old) ^ set(text.splitlines())}")
        (clone.root / file).write_text(text)
        os.utime(clone.root / file, (self.clock(clone).timestamp(),) * 2)
        clone.saved[file] = self.step
        for line in set(lines) ^ set(clone.lines()):
            clone.touched.setdefault(line, self.step)
        for token in hidden - clone.hidden():
            self.typed.pop(token, None)
        for line in set(text.splitlines()) - set(old):
            for token in HIDDEN.findall(line):
                is_new = f"{self.step}x" == token.lstrip("huntewispr")
                self.secrets |= {token} if is_new else set()
                if is_new or self.typed.get(token, [None])[0] is clone:
                    self.typed[token] = clone, (file, visible(line)) if "bay" in line else None

    def note(self, line, outcome, first=None, last=None):
        self.story.append(f"    {outcome}: {line}")
        self.acts[line].append(Act(last or self.step, first or self.step, outcome))

    def record(self, clone):
        now = set(clone.lines())
        for line in sorted(now ^ set(clone.recorded)):
            self.note(line, "written" if line in now else "deleted", clone.touched[line], clone.saved[line[0]])
        clone.recorded, clone.touched, clone.saved = clone.lines(), {}, {}

    def run(self, clone, *args, codes=(0,)):
        self.record(clone)
        moment = self.clock(clone)
        self.monkeypatch.setattr(times, "datetime", type("Clock", (datetime,), {"now": lambda: moment}))
        result = run_memctl("-w", clone.root, *args)
        assert result.code in codes, result.err
        clone.recorded = clone.lines()
        return result

    def git(self, clone, *args):
        when = self.clock(clone).astimezone().isoformat(timespec="seconds")
        command = ["git", "-C", clone.root, "-c", "user.name=Ana", "-c", "user.email=ana@example.com", *args]
        dates = {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}
        return subprocess.run(command, env=os.environ | dates, capture_output=True).returncode == 0

    # The promises

    def expected(self, line):
        """Whether a line must be there in the end. None if its last acts are too close to be told apart."""
        state, previous = "deleted", -1
        for act in sorted(self.acts[line]):
            if act.first <= previous:
                state = None
            elif act.outcome in ("written", "forgotten") or state in ("written", "restored", "deleted"):
                state = act.outcome
            previous = act.last
        is_prose_typed_twice = not line[1].startswith("- ") and len(self.acts[line]) > 2  # Prose has no events.
        return None if state is None or is_prose_typed_twice else state in ("written", "restored")

    def check(self):
        one, other = self.machines
        assert git(one.root, "rev-parse", "HEAD") == git(other.root, "rev-parse", "HEAD")
        held = one.lines()
        assert held == other.lines()
        items = [line for line in held if line[1].startswith("- ")]
        assert len(items) == len(set(items))
        for line in [*self.acts, *(line for line in held if line[1].startswith("- The "))]:
            assert self.expected(line) in (None, line in held), line
        for token, (clone, line) in self.typed.items():
            outcomes = {act.outcome for act in self.acts[line]}
            assert "forgotten" in outcomes or files_holding(clone.root, token), token
            assert outcomes - {"written"} or token in clone.hidden(), token
        if self.secrets:
            for place in (one.root, other.root, self.folder / "remote.git"):
                assert not [token for token in self.secrets if is_in_git(place, token)]


@pytest.fixture
def start(workspace, tmp_path):
    """Two machines, a plain clone and their remote, which a sequence copies."""
    folder = tmp_path / "world"
    folder.mkdir()
    git(folder, "init", "--quiet", "--bare", "--template=", "--initial-branch=main", "remote.git")
    workspace.rename(folder / "a")
    for thing in THINGS[:2]:
        run_memctl("-w", folder / "a", "remember", f"The {thing} is in bay 0")
    run_memctl("-w", folder / "a", "sync", folder / "remote.git")
    run_memctl("-w", folder / "b", "init", "--clone", folder / "remote.git")
    git(folder, "clone", "--quiet", "--template=", "remote.git", "w")
    return folder.rename(tmp_path / "start")


def test_the_last_act_holds_and_nothing_typed_is_lost(start, tmp_path, monkeypatch, request):
    spans = [span.partition("-") for span in request.config.getoption("--sequences").split(",")]
    failed = []
    for seed in (seed for first, _, last in spans for seed in range(int(first), int(last or first) + 1)):
        world = World(shutil.copytree(start, tmp_path / "world"), seed, monkeypatch)
        try:
            world.play()
            world.check()
            print(f"Sequence {seed} holds", flush=True)
        except AssertionError as error:
            failed.append(seed)
            print(f"Sequence {seed} fails: {error}", *world.story, sep="\n", flush=True)
        shutil.rmtree(world.folder)
    assert not failed
