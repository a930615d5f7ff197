"""The names in `memctl.__all__`."""

import inspect

import pytest

import memctl as api
from memctl.cli.app import COMMANDS

CHAT = [{"role": "user", "content": "Which cone for bisque?"}, {"role": "assistant", "content": "Cone 04, slowly."}]


def test_messages_are_stored_once_under_their_conversation_and_project(workspace):
    assert api.consolidate(messages=CHAT[:1], conversation="a", project="kiln")["messages"] == 1
    assert api.consolidate(messages=CHAT, conversation="a", project="kiln")["messages"] == 1
    assert [(row["project"], row["chats"]) for row in api.status()["projects"]] == [("kiln", 1)]


def test_only_relevant_is_silent_about_another_subject(workspace):
    api.consolidate(messages=CHAT)
    assert "Cone 04" in api.pack("what cone did we use for bisque?", only_relevant=True)
    assert not api.pack("rename this variable", only_relevant=True)


def test_undo_and_forget(workspace):
    api.undo(api.remember("The kiln is electric")["change"])
    api.remember("The glaze is celadon")
    assert [item["text"] for item in api.forget("celadon")["items"]] == ["The glaze is celadon"]
    assert not api.pack()


def test_messages_and_paths_exclude_each_other(workspace, tmp_path):
    with pytest.raises(api.MemctlError, match="takes no paths"):
        api.consolidate(tmp_path, messages=CHAT)


def test_each_command_is_a_method_and_a_listed_function():
    names = {name.replace("-", "_") for name in COMMANDS} - {"hook", "mcp"}
    assert names <= set(dir(api)) & set(dir(api.Memory))
    assert list(inspect.signature(api.pin).parameters) == ["facts", "workspace", "dry_run"]


def test_memory_takes_the_commands_own_arguments(memctl, workspace):
    with api.Memory.open(workspace) as memory:
        memory.remember("Deploys are frozen on Fridays", tag="ops", project="shop")
        memory.pin("frozen on Fridays")
        packed = memory.pack("deploy", budget=500, project="shop", tag="ops")
        assert [change["job"] for change in memory.log(limit=2)] == ["pin", "remember"]
        assert memory.doctor(no_llm=True)["ok"]
    assert "Fridays" in packed
    assert packed == memctl("pack", "deploy", "--budget", "500", "--project", "shop", "--tag", "ops").out


def test_a_dry_run_changes_nothing(workspace):
    assert api.remember("The kiln is electric", dry_run=True, workspace=workspace)["new"]
    with api.Memory.open(dry_run=True) as memory:
        assert memory.remember("The kiln is electric")["new"]
    assert not api.pack()
