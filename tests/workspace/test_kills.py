"""SIGKILL at each step of every writing command, and at random moments. `--thorough` runs the whole suite."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from unittest.mock import patch

import pytest
from conftest import git, run_memctl
from scenes import MEMORY, USER, append, honest, is_in_git, learn, lines, records, rows, say, write_chat

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

COMMANDS = {
    "init": ["init"],
    "consolidate": ["consolidate", "--no-llm", "new.jsonl"],
    "dream": ["dream"],
    "compact-history": ["compact-history", "--keep", 1, "--no-llm"],
    "remember": ["remember", "The gate is green", "--pin"],
    "replace": ["remember", "Tea is on the shelf", "--replaces", "Tea is in the cupboard"],
    "file": ["remember", "--file", "rules.md"],
    "pin": ["pin", "otter"],
    "undo": ["undo", "CHANGE"],
    "forget": ["forget", "zebrawood", "--yes"],
    "purge": ["forget", "zebrawood", "--yes", "--purge"],
    "secrets": ["forget", "--secrets", "--yes"],
    "sync": ["sync", "remote.git"],
    "compress": ["compress", "--no-llm", "--budget", 300, "live.json"],
}
_WRITING = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.utime", "subprocess.Popen", "sqlite3.connect"}


class Trial:
    """A prepared workspace, and one command to interrupt in copies of it."""

    def __init__(self, name, workspace, model):
        self.name, self.workspace, self.folder = name, workspace, workspace.parent
        learn(model, "The otter is fed at dawn", "The key is under the zebrawood planter")
        change = run_memctl("remember", "Tea is in the cupboard", "--json").json["change"]
        self.args = [change if arg == "CHANGE" else arg for arg in COMMANDS[name]]
        say("The heron is fed at dusk", "Logs go to Loki")
        write_chat("Parcel one came", ("assistant", "Noted.")).rename("new.jsonl")
        live = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " + "word " * 40} for n in range(12)]
        (self.folder / "live.json").write_text(json.dumps(live))
        (self.folder / "rules.md").write_text("- Weigh in grams\n- Sieve twice\n")
        if name == "secrets":
            with patch.multiple("memctl.base.redaction", _redact_remembered=str, _redact_whole=str):
                say("The pool's password: marzipan77")
            assert is_in_git(workspace, "marzipan77")
        self._prepare_remote()
        append(workspace / MEMORY, "- Typed before\n")
        if name == "init":
            for made in (".git", ".memctl", "memory/ledger"):
                shutil.rmtree(workspace / made)
            (workspace / "memctl.toml").unlink()
        model.answer = honest
        for original in (workspace, self.folder / "remote.git"):
            shutil.copytree(original, f"{original}.saved")
        self.before = self.state()
        assert run_memctl(*self.args).code == 0
        self.after = self.state()

    def _prepare_remote(self):
        git(self.folder, "init", "--quiet", "--bare", "remote.git")
        if self.name == "sync":
            run_memctl("sync", "remote.git")
            run_memctl("-w", "other", "init", "--clone", "remote.git")
            say("Crate two came", workspace="other")
            run_memctl("-w", "other", "remember", "The lift is serviced in May")
            run_memctl("-w", "other", "sync")
            # With a forgotten line in commits that were never sent, sync sends one commit in their place.
            run_memctl("remember", "The hatch is behind the quince")
            run_memctl("forget", "quince", "--yes")

    def state(self):
        texts = sorted(set(lines(self.workspace)) - {"Typed after"})
        stored = [
            sorted(r["id"] + str(r.get("erased")) for r in records(self.workspace, f))
            for f in ("transcripts", "archive")
        ]
        return texts, *stored, [row["id"] for row in rows(self.workspace)]

    def start(self, step=None):
        """Run the command in a fork, which kills itself just before its `step`th write."""
        for original in (self.workspace, self.folder / "remote.git"):
            shutil.rmtree(original)
            shutil.copytree(f"{original}.saved", original)
        if child := os.fork():
            return child
        os.setsid()
        writes = itertools.count()

        def audit(event, args):
            is_write = event in _WRITING or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
            if is_write and next(writes) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(audit)
            os._exit(run_memctl(*self.args).code)
        finally:
            os._exit(99)

    def finish(self, child):
        """Check the recovery, and return whether the command had been killed."""
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        append(self.workspace / MEMORY, "- Typed after\n")
        append(self.workspace / USER, "\nProse typed after.\n")
        self.run(*(["init"] if self.name == "init" else ["remember", "Typed after"]))
        assert all(now in either for now, *either in zip(self.state(), self.before, self.after, strict=True))
        if self.name not in ("consolidate", "sync"):  # These are a series of changes.
            assert self.state() in ((self.before, self.after) if code else (self.after,))
        if code and not (self.name in ("undo", "replace") and self.state() == self.after):
            self.run(*self.args)
        assert self.state() == self.after
        self._check_health()
        return bool(code)

    def _check_health(self):
        held, cursors = lines(self.workspace), [row["cursor"] for row in rows(self.workspace)]
        assert held.count("Typed after") == 1 and len(held) == len(set(held)) and cursors == sorted(set(cursors))
        assert "Prose typed after." in (self.workspace / USER).read_text()
        events = [event["id"] for event in records(self.workspace, "ledger")]
        assert len(events) == len(set(events))
        git(self.workspace, "fsck", "--strict")
        assert git(self.workspace, "status", "--porcelain") == ""
        assert self.name != "purge" or not is_in_git(self.workspace, "zebrawood")
        assert self.name != "secrets" or not is_in_git(self.workspace, "marzipan77")
        assert self.name != "sync" or "quince" not in git(self.folder / "remote.git", "log", "--all", "-p")
        self.run("doctor", "--no-llm")

    def run(self, *args):
        result = run_memctl(*args)
        assert result.code == 0, f"{args}: {result.out}{result.err}"


@pytest.fixture(params=COMMANDS)
def trial(request, thorough, workspace, model):
    if not thorough and request.param not in ("consolidate", "dream", "forget"):
        pytest.skip("runs with --thorough")
    return Trial(request.param, workspace, model)


def test_a_kill_before_any_write_leaves_a_change_whole_or_absent(trial, thorough):
    steps = itertools.count() if thorough else itertools.count(random.Random(trial.name).randrange(20, 40), 17)
    kills = sum(1 for _ in itertools.takewhile(lambda step: trial.finish(trial.start(step)), steps))
    print(f"\n{trial.name}: killed at {kills} steps")
    assert kills


def test_so_does_a_kill_at_a_random_moment(trial, thorough, request):
    dice, child, began = random.Random(trial.name), trial.start(), time.monotonic()
    os.waitpid(child, 0)
    duration, kills = time.monotonic() - began, 0
    while kills < (request.config.getoption("--kills") // len(COMMANDS) if thorough else 1):
        child = trial.start()
        time.sleep(dice.uniform(0.005, duration))
        # A closed terminal takes git with it; the out-of-memory killer leaves it running.
        (os.killpg if dice.random() < 0.5 and os.getpgid(child) == child else os.kill)(child, signal.SIGKILL)
        kills += trial.finish(child)
    print(f"\n{trial.name}: killed at {kills} random moments")


@pytest.fixture
def on_git(tmp_path, monkeypatch):
    """Run a script instead of each git whose folder and arguments match a shell pattern. The real git is $git."""

    def install(pattern, script):
        (folder := tmp_path / "shim").mkdir()
        others = f"""case "$GIT_DIR $*" in {pattern}) ;; *) exec "$git" "$@" ;; esac"""
        (folder / "git").write_text(f"#!/bin/sh\ngit='{shutil.which('git')}'\n{others}\ncd '{folder}'\n{script}")
        (folder / "git").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        return folder

    return install


@pytest.mark.parametrize("slow_git", ["*fast-import*", "*/purge/*fast-import*", "*--prune=now*"])
def test_the_next_writer_waits_for_a_git_that_outlived_memctl(memctl, workspace, on_git, slow_git):
    memctl("remember", "The key is under the zebrawood planter")
    marks = on_git(slow_git, """mkdir began || exec "$git" "$@"; sleep 1.5; "$git" "$@"; touch ended""")
    with subprocess.Popen([sys.executable, "-m", "memctl", *COMMANDS["purge"]]) as killed:
        while killed.poll() is None and not (marks / "began").exists():
            time.sleep(0.01)
        killed.kill()

    assert run_memctl("remember", "The gate is green").code == 0
    assert (marks / "ended").exists()
    assert run_memctl(*COMMANDS["purge"]).code == 0
    assert lines(workspace) == ["The gate is green"] and not is_in_git(workspace, "zebrawood")
    assert not list((workspace / ".memctl").rglob("objects"))
    git(workspace, "fsck", "--strict")


def test_a_purge_that_git_refuses_gives_gits_reason(memctl, on_git):
    memctl("remember", "The key is under the zebrawood planter")
    on_git("*/purge/*fast-import*", "echo 'fatal: No space left on device' >&2; exit 128")
    result = run_memctl(*COMMANDS["purge"])
    assert result.code == 1 and "No space left on device" in result.err
