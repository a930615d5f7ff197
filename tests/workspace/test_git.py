"""The repository, under the environments and settings that users have."""

import os

import pytest
from conftest import git
from scenes import MEMORY, append, is_in_git

import memctl as api
from memctl.base import tokens


def test_a_call_from_a_git_hook_changes_neither_its_repository_nor_its_environment(workspace, tmp_path, monkeypatch):
    git(tmp_path, "init", "--quiet", "project")
    other = tmp_path / "project" / ".git"
    files = sorted(other.rglob("*"))
    with monkeypatch.context() as hook:
        for name, path in {"DIR": "", "COMMON_DIR": "", "INDEX_FILE": "index", "OBJECT_DIRECTORY": "objects"}.items():
            hook.setenv(f"GIT_{name}", str(other / path))
        hook.setenv("GIT_WORK_TREE", str(other.parent))
        hook.setenv("GIT_NAMESPACE", "theirs")
        tokens._load.cache_clear()
        before = dict(os.environ)
        api.remember("The gate is green")
        api.pack("gate")
        assert dict(os.environ) == before
    assert sorted(other.rglob("*")) == files
    assert is_in_git(workspace, "The gate is green") and not git(workspace, "status", "--porcelain")


@pytest.mark.parametrize(
    "setting",
    ["blame.ignoreRevsFile .git-blame-ignore-revs", "i18n.logOutputEncoding UTF-16", "mailmap.file ~/mailmap"],
)
def test_the_users_git_settings_do_not_change_who_wrote_a_line_or_when(workspace, home, setting):
    (home / "mailmap").write_text("Somebody Else <nanobot@dream>\n")
    append(workspace / MEMORY, "- The gate is green\n")
    git(workspace, "commit", "-am", "Dream", "--date=2025-01-15T12:00:00Z", "--author=nanobot <nanobot@dream>")
    git(workspace, "config", "--global", *setting.split())
    fact = api.why("gate")["fact"]
    assert (fact["since"][:7], fact["by"]) == ("2025-01", "foreign")
