"""A project is a repository, whatever its folders are called."""

from pathlib import Path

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


def test_two_plain_folders_of_one_name_are_two_projects(memctl, work_in, tmp_path):
    for client in ("alder", "birch"):
        (tmp_path / client / "site").mkdir(parents=True)
    work_in(tmp_path / "alder/site")

    assert "tidy up" not in memctl("pack", "--project", tmp_path / "birch/site").out
    assert work_in(tmp_path / "birch/site") == {"site": 1, "birch/site": 1}


def test_a_plain_folder_is_not_the_repository_of_its_name(clone, work_in):
    work_in(clone("api", "git@example.com:acme/api.git"))
    assert work_in(Path("/gone/birch/api")) == {"api": 1, "birch/api": 1}


@pytest.mark.parametrize(
    "spellings",
    [(r"C:\Code\Shop", "c:/code/shop/"), ("/Users/ana/code/Shop", "/home/ana/code/Shop", r"C:\Users\Ana\code\Shop")],
)
def test_one_folder_is_one_project_however_it_is_spelled(work_in, spellings):
    assert [work_in(Path(folder)) for folder in spellings][-1] == {"Shop": len(spellings)}


def test_a_plain_folder_keeps_its_project_when_it_becomes_a_repository(clone, work_in, workspace, tmp_path):
    (tmp_path / "shop").mkdir()
    work_in(tmp_path / "shop")
    (workspace / ".memctl/folders.jsonl").unlink()
    assert work_in(clone("shop", "git@example.com:acme/storefront.git")) == {"shop": 2}
