"""A project is a repository, whatever its folders are called."""

import pytest

from tests.agent_log import AgentLog
from tests.conftest import git


@pytest.fixture
def clone(tmp_path):
    def make(path, remote):
        git(tmp_path, "init", "-q", path)
        git(tmp_path / path, "remote", "add", "origin", remote)
        identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
        git(tmp_path / path, *identity, "commit", "-q", "--allow-empty", "-m", path)
        return tmp_path / path

    return make


@pytest.fixture
def work_in(memctl, tmp_path):
    """Store a chat held in a folder, and give the projects that there are then."""

    def store(folder):
        log = AgentLog(tmp_path)
        log.cwd = str(folder)
        memctl("consolidate", "--no-llm", log.ask(f"tidy up {folder.name}").say("Tidied.").path)
        return {row["project"]: row["chats"] for row in memctl("status", "--json").json["projects"]}

    return store


def test_a_worktree_and_a_second_clone_are_the_same_project(clone, work_in, tmp_path):
    work_in(first := clone("api", "git@example.com:acme/api.git"))
    git(first, "worktree", "add", "-q", tmp_path / "hotfix")
    work_in(tmp_path / "hotfix")
    assert work_in(clone("api-copy", "https://example.com/acme/api")) == {"api": 3}


def test_a_name_is_qualified_only_when_two_collide(clone, work_in):
    work_in(clone("one/api", "git@example.com:acme/api.git"))
    assert work_in(clone("two/api", "git@example.com:globex/api.git")) == {"api": 1, "globex/api": 1}


def test_a_dot_is_the_repository_that_you_are_in(memctl, clone, monkeypatch):
    (inside := clone("api", "git@example.com:acme/api.git") / "src").mkdir()
    monkeypatch.chdir(inside)
    assert memctl("remember", "Use hatch", "--project", ".", "--json").json["project"] == "api"


def test_an_exclusion_follows_a_repository_into_its_worktrees(clone, work_in, home, tmp_path):
    secret = clone("secret", "git@example.com:acme/secret.git")
    git(secret, "worktree", "add", "-q", tmp_path / "elsewhere")
    (config := home / ".config/memctl/config.toml").parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f'exclude_folders = ["{secret}"]\n')
    assert work_in(tmp_path / "elsewhere") == {}
