"""What was released keeps working. Add to the frozen files under tests/frozen; never change what is in them."""

import inspect
import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from conftest import git, run_memctl
from scenes import USER, lines, records

import memctl as package
from memctl.cli.app import COMMANDS

FROZEN = Path(__file__).parent / "frozen"
LIVE = json.dumps([{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " + "word " * 40} for n in range(12)])
REPORTS = [
    ["init"],
    ["consolidate", "--no-llm"],
    ["status"],
    ["pack", "kiln"],
    ["search", "kiln"],
    ["why", "1,230"],
    ["show", "FACT"],
    ["used", "FACT"],
    ["pin", "1,230"],
    ["unpin", "1,230"],
    ["remember", "The shop opens at nine"],
    ["undo"],
    ["dream", "--no-llm"],
    ["compact-history", "--keep", "0"],
    ["log"],
    ["compress", "--budget", "300", "--no-save"],
    ["forget", "Fennick", "--yes"],
    ["sync", "remote.git"],
    ["connect", "claude", "--dry-run"],
    ["doctor"],
]


@pytest.fixture
def released(tmp_path, monkeypatch):
    root = shutil.copytree(FROZEN / "format-1", tmp_path / "released")
    monkeypatch.setenv("MEMCTL_WORKSPACE", str(root))
    return root


def keys_of(value, path=""):
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in {f"{path}.{key}"} | keys_of(item, f"{path}.{key}")}
    return set().union(*(keys_of(item, f"{path}[]") for item in value)) if isinstance(value, list) else set()


def surface(folder):
    """Every name that a program may depend on, by where it is found."""
    git(folder, "init", "--quiet", "--bare", "remote.git")
    found, fact = {}, run_memctl("why", "1,230", "--json").json["fact"]["id"]
    for name, *args in REPORTS:
        result = run_memctl(name, *(fact if arg == "FACT" else arg for arg in args), "--json", stdin=LIVE)
        assert result.code == 0, result.err
        found[f"{name} --json"] = keys_of(result.json)
    for name in COMMANDS:
        found[f"{name} flags"] = set(
            re.findall(r"(?<![\w-])--[a-z][a-z-]+", run_memctl(name, "--help").out.partition("Options:")[2])
        )
    for name in package.__all__:
        found[f"memctl.{name}"] = set(inspect.signature(getattr(package, name)).parameters)
    return found


def test_no_released_key_flag_or_argument_goes_away(released, tmp_path):
    frozen, now = json.loads((FROZEN / "surface.json").read_text()), surface(tmp_path)
    assert {place: lost for place, names in frozen.items() if (lost := set(names.split()) - now[place])} == {}


def test_a_format_1_workspace_opens_whole(released):
    before = {folder: records(released, folder) for folder in ("transcripts", "archive")}
    report = run_memctl("status", "--json").json
    assert [report[key] for key in ("messages", "skills", "pending")] == [7, 1, 1]
    assert report["tiers"] == {"working": 2, "hot": 3, "warm": 0, "cold": 1}
    chain = run_memctl("why", "1,230", "--json").json
    assert [old["text"] for old in chain["replaces"]] == ["Glaze firings go to 1,240 degrees"] and chain["messages"]

    # The same chats and lines get the same ids, and the tombstone still holds.
    assert run_memctl("consolidate", "--json").json["messages"] == 0
    assert run_memctl("remember", "Clay comes from Fennick", "--json").json["new"] is False
    assert {folder: records(released, folder) for folder in before} == before
    assert next(change["events"] for change in run_memctl("log", "--json").json if change["job"] == "edit") == []
    assert lines(released, USER) == ["Likes short answers"] and run_memctl("doctor").code == 0


def test_a_wheel_gets_every_package():
    root = Path(__file__).parents[1]
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(path.parent.relative_to(root).parts) for path in root.glob("memctl/**/__init__.py")} <= set(listed)
