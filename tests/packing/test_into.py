"""pack --into: one block of a project's facts, in a file that others read."""

import pytest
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
