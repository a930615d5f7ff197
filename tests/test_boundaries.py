"""What belongs to one project is shown in no other, and what is excluded is not stored."""

import json

import pytest

from memctl.integrations import hook
from memctl.integrations.background import _store
from tests.agent_log import AgentLog
from tests.conftest import git


@pytest.fixture
def repository(tmp_path):
    def make(path, remote=None):
        git(tmp_path, "init", "-q", path)
        git(tmp_path / path, "remote", "add", "origin", f"https://example.com/{remote or path}.git")
        git(tmp_path / path, "commit", "-q", "--allow-empty", "-m", str(path))
        return tmp_path / path

    return make


@pytest.fixture
def chat_in(tmp_path):
    """Write the log of a chat that was held in a folder."""

    def write(folder, *said):
        log = AgentLog(tmp_path)
        log.cwd = str(folder)
        for number, text in enumerate(said):
            (log.say if number % 2 else log.ask)(text)
        return log.path

    return write


@pytest.fixture
def fire(memctl, monkeypatch):
    """Send the hook an event from a folder, and give what it prints."""
    monkeypatch.setattr(hook, "TIMEOUT_SECONDS", 60)
    monkeypatch.setattr(hook, "store_in_background", lambda at, log="", timeout=0: _store(str(at.root), log))

    def send(name, folder, **fields):
        result = memctl("hook", stdin=json.dumps({"hook_event_name": name, "cwd": str(folder), **fields}))
        assert (result.code, result.err) == (0, "")
        return result.out

    return send


@pytest.fixture
def configure(home):
    def write(text):
        (config := home / ".config/memctl/config.toml").parent.mkdir(parents=True, exist_ok=True)
        config.write_text(text)

    return write


def stored(workspace):
    return "".join(path.read_text() for path in (workspace / "memory").rglob("*") if path.is_file())


def test_a_chat_in_the_home_folder_gets_only_what_holds_everywhere(memctl, repository, chat_in, fire, home):
    shop = repository("shop")
    memctl("consolidate", chat_in(shop, "Draft the notice about the Leeds plant", "The Leeds notice is in notice.md."))
    memctl("remember", "The Leeds plant closes in October", "--project", shop)
    memctl("remember", "Answer in British English")

    briefing = fire("SessionStart", home)

    assert "British" in briefing
    assert "Leeds" not in briefing + fire("UserPromptSubmit", home, prompt="when does the Leeds plant close?")
    assert "Leeds" in memctl("pack").out


def test_a_chat_of_no_project_does_not_fill_a_projects_pack(memctl, repository, chat_in, home):
    memctl("consolidate", chat_in(home, "Word my complaint to the landlord", "The landlord letter is ready."))
    memctl("remember", "Tests run with just", "--project", shop := repository("shop"))

    assert "landlord" not in memctl("pack", "tests", "--project", shop).out
    assert "landlord" in memctl("pack", "complaint to the landlord", "--project", shop).out


def test_a_submodule_has_its_parents_rules_but_not_its_chats(memctl, repository, chat_in, fire):
    parser, shop = repository("parser"), repository("shop")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", "-q", parser, "vendor/parser")
    memctl("remember", "Never push to the release branch", "--project", shop)
    memctl("consolidate", chat_in(shop, "Add gift cards to the checkout", "Gift cards are in the checkout now."))

    briefing = fire("SessionStart", shop / "vendor/parser")

    assert "release branch" in briefing
    assert "gift cards" not in briefing.lower()
    assert "release branch" not in fire("SessionStart", parser)
    assert "release branch" not in fire("SessionStart", repository("shop/scratch/other"))


@pytest.mark.parametrize("event", ["Stop", "stop"])
def test_a_log_that_names_no_folder_is_excluded_by_where_its_hook_ran(fire, configure, tmp_path, workspace, event):
    configure(f'exclude_folders = ["{tmp_path}/clients"]')
    for name, folder in ("merger", "clients/heron"), ("gooseberry", "own"):
        log = tmp_path / f"{name}.jsonl"
        log.write_text(json.dumps({"role": "user", "content": f"Draft the {name} memo"}) + "\n")
        fire(event if name == "merger" else "Stop", tmp_path / folder, session_id=name, transcript_path=str(log))
    fire("SessionStart", tmp_path, session_id="later")

    assert "gooseberry" in stored(workspace)
    assert "merger" not in stored(workspace)
