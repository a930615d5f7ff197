"""pack --into: one block of a project's facts, in a file that others read."""

import os
import pty
import subprocess
import sys

import pytest
from agent_log import AgentLog
from conftest import git
from scenes import say

from memctl.integrations.nightly import nightly_commands
from memctl.workspace.layout import Workspace

THEIRS = "\ufeff# Agents\r\n\r\n- Sieve twice\r\n".encode()


@pytest.fixture
def shared_file(memctl, tmp_path):
    for text in ("Weigh in grams", "Sieve twice"):
        memctl("remember", text, "--project", "kiln")
    memctl("remember", "Ship on Mondays", "--project", "shop")
    memctl("remember", "I live in Porto")
    say("We fired the blue bowls", project="kiln")
    (path := tmp_path / "AGENTS.md").write_bytes(THEIRS)
    return path


def write(memctl, path):
    return memctl("pack", "--project", "kiln", "--facts-only", "--into", path)


def test_the_block_has_only_that_projects_facts_that_the_file_lacks(memctl, shared_file):
    assert write(memctl, shared_file).code == 0
    block = shared_file.read_bytes().removeprefix(THEIRS).decode()

    assert [line for line in block.split("\r\n") if line.startswith("- ")] == ["- Weigh in grams"]
    assert block.count("\n") == block.count("\r\n")


def test_it_is_refreshed_in_place_and_never_imported(memctl, shared_file):
    write(memctl, shared_file)
    shared_file.write_bytes(shared_file.read_bytes() + b"\r\n- Label each jar\r\n")
    memctl("remember", "Weigh in ounces", "--replaces", "grams")
    added = memctl("remember", "--file", shared_file, "--project", "other", "--json").json["added"]
    assert not any("grams" in fact["text"] for fact in added)

    write(memctl, shared_file)
    content = shared_file.read_bytes()
    assert content.startswith(THEIRS) and content.endswith(b"\r\n- Label each jar\r\n")
    assert b"ounces" in content and b"grams" not in content


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text.replace(b"grams", b"stones"),
        lambda text: text.replace(b"<!-- memctl:end -->", b""),
        lambda text: text + text,
    ],
    ids=["edited", "unclosed", "doubled"],
)
def test_a_block_that_someone_changed_is_left_alone(memctl, shared_file, damage):
    write(memctl, shared_file)
    shared_file.write_bytes(changed := damage(shared_file.read_bytes()))

    result = write(memctl, shared_file)
    assert result.code == 1 and "AGENTS.md" in result.err
    assert shared_file.read_bytes() == changed


def test_forget_names_the_file(memctl, shared_file):
    write(memctl, shared_file)
    assert memctl("forget", "in grams", "--yes", "--json").json["shared_files"] == [str(shared_file)]


def test_the_nightly_run_refreshes_the_files_in_the_users_config(workspace, home, shared_file):
    (config := home / ".config/memctl/config.toml").parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f'pack_into = ["{shared_file}"]\n')
    assert nightly_commands(Workspace.open(workspace))[-1] == f"pack --into {shared_file}"


@pytest.fixture
def shop(memctl, tmp_path):
    """A repository with one fact that the user remembered, and two that dream took from a chat."""
    git(tmp_path, "init", "-q", "shop")
    memctl("remember", "Tests run with just", "--project", tmp_path / "shop")
    log = AgentLog(tmp_path)
    log.cwd = str(tmp_path / "shop")
    log.ask("Never assign reviews to Dorian, he is being let go. Always squash before merging.").say("Understood.")
    memctl("consolidate", log.path)
    memctl("dream", "--no-llm")
    return tmp_path / "shop"


def test_what_was_only_said_in_a_chat_is_not_written(memctl, shop):
    report = memctl("pack", "--into", shop / "AGENTS.md", "--json").json

    assert "Tests run with just" in report["text"]
    assert "Dorian" not in (shop / "AGENTS.md").read_text()
    assert any("Dorian" in fact["text"] for fact in report["candidates"])


def test_a_terminal_is_asked_which_other_lines_may_go_in(memctl, shop):
    offered = memctl("pack", "--into", shop / "AGENTS.md", "--json", "--dry-run").json["candidates"]
    number = next(number for number, fact in enumerate(offered, 1) if "squash" in fact["text"])
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"99\n{number}\n".encode())
    command = [sys.executable, "-m", "memctl", "pack", "--into", shop / "AGENTS.md"]
    subprocess.run(command, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL, check=True, timeout=120)
    assert b"Dorian" in os.read(keyboard, 9000)

    for _ in range(2):  # The choice holds for the nightly run too.
        assert "squash" in (text := (shop / "AGENTS.md").read_text())
        assert "Dorian" not in text
        memctl("pack", "--into", shop / "AGENTS.md")


def test_a_file_that_git_ignores_is_personal(memctl, shop):
    (shop / ".gitignore").write_text("mine*\n")
    (shop / "mine.md").write_text("- I am off on Fridays\n")
    memctl("remember", "--file", shop / "mine.md")

    assert "Fridays" not in memctl("pack", "--into", shop / "AGENTS.md", "--json").json["text"]
    assert "Dorian" in memctl("pack", "--into", shop / "mine-too.md", "--json").json["text"]


def test_a_block_keeps_its_facts_when_the_project_gets_an_alias(memctl, shop, workspace):
    memctl("pack", "--into", shop / "AGENTS.md")
    with (workspace / "memctl.toml").open("a") as settings:
        settings.write('project_aliases = { shop = "store" }\n')

    assert "Tests run with just" in memctl("pack", "--into", shop / "AGENTS.md", "--json").json["text"]


def test_a_personal_line_stays_out_when_it_is_reworded_by_hand(memctl, shop, workspace):
    memctl("remember", "I am off on Fridays for treatment", "--project", shop, "--tag", "personal")
    path = workspace / "memory/MEMORY.md"
    path.write_text(path.read_text().replace("I am off on Fridays for", "Mondays and Thursdays now go to my"))

    assert "treatment" not in memctl("pack", "--into", shop / "AGENTS.md", "--json").json["text"]


def test_an_ignored_files_lines_stay_out_after_the_repository_has_moved(memctl, shop, tmp_path):
    (shop / ".gitignore").write_text("mine*\n")
    for name, line in {"mine.md": "I am off on Fridays", "CLAUDE.md": "Never force push"}.items():
        (shop / name).write_text(f"- {line}\n")
        memctl("remember", "--file", shop / name)
    moved = shop.rename(tmp_path / "moved")

    for _ in ("with the ignored file", "without it"):
        text = memctl("pack", "--project", "shop", "--facts-only", "--into", moved / "AGENTS.md", "--json").json["text"]
        assert "force push" in text and "Fridays" not in text
        (moved / "mine.md").unlink(missing_ok=True)


def test_a_rule_that_was_deleted_from_the_file_is_not_written_back(memctl, shop):
    (rules := shop / "CLAUDE.md").write_text("- Never force push\n- Install with pnpm\n")
    memctl("remember", "--file", rules)
    rules.write_text("- Never force push\n")
    memctl("pack", "--into", rules)

    assert "Tests run with just" in rules.read_text() and "pnpm" not in rules.read_text()
