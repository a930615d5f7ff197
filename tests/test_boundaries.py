"""What belongs to one project is shown in no other, and what is excluded is not stored."""

import json
import re

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from memctl.integrations import chat_hook as hook
from memctl.integrations.background import _store
from memctl.mcp_server import Tools
from tests.agent_log import AgentLog
from tests.conftest import git
from tests.scenes import add, dream_with, say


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
    assert "release branch" in memctl("pack", "--project", shop / "vendor/parser").out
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


@pytest.fixture
def agent_in(workspace, monkeypatch):
    """Give the MCP server's tools, as they are for an agent that was connected and then started in a folder."""

    def start(folder, project="."):
        monkeypatch.chdir(folder)
        return Tools(workspace, project)

    return start


def test_an_agents_tools_reach_no_other_project(memctl, repository, agent_in, home):
    cedar = memctl("remember", "Cedar staging is on port 7311", "--project", "cedar", "--json").json["id"]
    memctl("remember", "Blog staging is on port 8000", "--project", blog := repository("blog"))
    tools = agent_in(blog)

    assert "8000" in tools.why("staging is on port")
    assert "7311" not in tools.pack("staging", project="") + tools.remember("Our staging is on port 9000", project="")
    for call in (
        lambda: tools.search("staging", project="cedar"),
        lambda: tools.show(cedar),
        lambda: tools.why(cedar),
        lambda: tools.used([cedar]),
        lambda: tools.remember("Cedar is down", project="cedar"),
        lambda: tools.remember("Cedar is down", replaces=cedar),
    ):
        with pytest.raises(ToolError) as refusal:
            call()
        assert "7311" not in str(refusal.value)
    assert "7311" not in agent_in(home).pack("staging port") + agent_in(home, None).pack("staging port")
    assert "7311" in agent_in(home, None).pack("staging port", project="cedar")


def test_an_agent_remembers_nothing_in_an_excluded_folder(repository, agent_in, configure, workspace, tmp_path):
    configure(f'exclude_folders = ["{tmp_path}/clients"]')
    for project in (None, ""):
        with pytest.raises(ToolError, match="excluded"):
            agent_in(repository(f"clients/bank{project}")).remember("It settles through swift-gw-4", project=project)
    assert "swift" not in stored(workspace)


@pytest.mark.parametrize("written", ["~/clients/*", "$HOME/clients", "${HOME}/cl*/bank", "**/bank", "clients"])
def test_an_excluded_folder_may_be_a_pattern(memctl, configure, chat_in, home, workspace, written):
    configure(f"exclude_folders = ['{written}']")
    memctl("consolidate", chat_in(home / "clients/bank/src", "It settles through swift-gw-4"))
    memctl("consolidate", chat_in(home / "own/bankside", "Paint the shed"))

    assert "shed" in stored(workspace)
    assert "swift" not in stored(workspace)


def test_an_exclusion_with_an_unknown_variable_stops_the_import(memctl, configure, chat_in, workspace):
    configure("exclude_folders = ['$WORK/clients']")
    result = memctl("consolidate", chat_in("/work/clients/bank", "It settles through swift-gw-4"))

    assert result.code == 1
    assert "$WORK, which is not set" in result.err
    assert "swift" not in stored(workspace)


def test_a_correction_by_words_is_of_the_named_projects_fact(memctl):
    for project in ("alder", "birch"):
        memctl("remember", "Use node 18", "--project", project)

    assert "2 facts match" in memctl("remember", "Use node 22", "--replaces", "Use node 18").err
    assert memctl("remember", "Use node 22", "--project", "cedar", "--replaces", "node 18").code == 1
    memctl("remember", "Use node 22", "--project", "birch", "--replaces", "Use node 18")

    assert "node 18" in memctl("pack", "--project", "alder").out
    assert "node 18" not in memctl("pack", "--project", "birch").out


@pytest.mark.parametrize("mark", [("--tag", "personal"), ("--pin",), ("--importance", "9")])
def test_marking_a_projects_fact_leaves_it_in_its_project(memctl, mark):
    memctl("remember", "Ask Imre before touching billing", "--project", "shop")
    assert memctl("remember", "Ask Imre before touching billing", *mark, "--json").json["project"] == "shop"
    assert "Imre" not in memctl("pack", "--project", "blog").out


@pytest.mark.parametrize("was_used", [False, True])
def test_settings_in_a_code_repository_do_not_make_it_the_workspace(memctl, repository, chat_in, monkeypatch, was_used):
    monkeypatch.delenv("MEMCTL_WORKSPACE")
    memctl("init")
    ((shop := repository("shop")) / "memctl.toml").write_text("prompt_budget = 1000\n")
    if was_used:  # As an earlier release did, unasked.
        memctl("-w", shop, "consolidate", chat_in("/src/blog", "Paint the shed"))
    before = git(shop, "rev-parse", "HEAD")
    monkeypatch.chdir(shop)

    result = memctl("consolidate", chat_in("/src/bank", "It settles through swift-gw-4"))

    assert "memctl.toml is ignored" in result.err
    assert git(shop, "rev-parse", "HEAD") == before
    assert "swift-gw-4" in memctl("search", "settles").out


def test_a_source_feeds_only_the_workspace_that_it_was_found_for(memctl, chat_in, home, workspace, monkeypatch):
    memctl("-w", work := home / "work", "init")
    for account, root, said in ("job", work, "Fix the salary export"), ("own", workspace, "Add a jump button"):
        (folder := home / account / "projects/app").mkdir(parents=True)
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / account))
        chat_in(f"/src/{account}", said).rename(folder / "first.jsonl")
        memctl("-w", root, "consolidate", "--discover", "--yes")
        chat_in(f"/src/{account}", f"{said} again").rename(folder / "second.jsonl")
    for root in (workspace, work):
        memctl("-w", root, "consolidate")

    assert "jump button again" in stored(workspace)
    assert "salary export again" in stored(work)
    assert "salary" not in stored(workspace)
    assert "jump" not in stored(work)


def test_only_their_owner_can_enter_the_workspace_and_the_config_folder(memctl, configure, workspace, home):
    configure("")
    for folder in (workspace, home / ".config/memctl"):
        folder.chmod(0o755)

    memctl("status")
    memctl("-w", home / "new", "init")

    assert {path.stat().st_mode & 0o777 for path in (workspace, home / ".config/memctl", home / "new")} == {0o700}


@pytest.mark.parametrize("heading", ["## cedar", "## Project: Cedar", "## Clients\n\n### **cedar**"])
@pytest.mark.parametrize("is_written_first", [True, False])
def test_what_stands_under_a_projects_heading_is_its_own(memctl, chat_in, workspace, heading, is_written_first):
    def write():
        with (workspace / "memory/MEMORY.md").open("a") as file:
            file.write(f"\n{heading}\n\nTheir contact is Imre.\n\n- The day rate is 940 euros\n")
        memctl("remember", "Tests run with just", "--project", "blog")

    steps = [write, lambda: memctl("consolidate", chat_in("/src/cedar", "Add paging", "It is paged."))]
    for step in steps if is_written_first else reversed(steps):
        step()

    own, other = (memctl("pack", "--project", project).out for project in ("cedar", "blog"))
    assert "940" in own and "Imre" in own
    assert "940" not in other and "Imre" not in other


@pytest.fixture
def auto_memory(home):
    """Write a note as Claude Code does of a folder."""

    def write(folder, kind="project"):
        notes = home / ".claude/projects" / re.sub(r"\W|_", "-", str(folder)) / "memory"
        notes.mkdir(parents=True)
        (notes / "bank.md").write_text(f"---\nname: bank\ntype: {kind}\n---\nThe bank settles through swift-gw-4.\n")

    return write


def test_an_agents_notes_on_a_folder_that_is_gone_reach_no_other_project(memctl, auto_memory):
    auto_memory("/home/ana/clients/oldbank")
    memctl("consolidate", "--discover", "--yes")

    assert "swift-gw-4" in memctl("search", "settles").out
    assert "swift-gw-4" not in memctl("pack", "how the bank settles", "--project", "blog").out


@pytest.mark.parametrize(("exists", "kind"), [(True, "project"), (True, "user"), (False, "project")])
def test_an_agents_notes_on_an_excluded_folder_are_not_stored(
    memctl, auto_memory, configure, home, workspace, exists, kind
):
    configure('exclude_folders = ["~/clients"]')
    if exists:
        (home / "clients/bank").mkdir(parents=True)
    auto_memory(home / "clients/bank", kind)

    memctl("consolidate", "--discover", "--yes")

    assert "swift-gw-4" not in stored(workspace)


@pytest.mark.parametrize("has_model", [True, False])
def test_a_line_that_names_its_project_does_not_go_into_user_md(memctl, model, has_model):
    name, work = "My name is Ana", "I work at Cedar Bank on the takeover"
    say(name, work, project="cedar")
    if has_model:
        dream_with(model, add(name, name, "USER.md"), add(work, work, "USER.md"))
    else:
        memctl("dream", "--no-llm")

    elsewhere = memctl("pack", "--project", "dune").out
    assert name in elsewhere and "takeover" not in elsewhere
    assert work in memctl("why", "takeover", "--json").json["fact"]["text"]
