"""remember --file, on the files that people arrive with."""

import json

import pytest
from scenes import commits

from tests.conftest import git

RULES = """# Kiln service

## Commands
- Run the tests with `hatch run test`
<!-- more to come -->

---
## Release
1. Bump the version
2. Run the tests
3. Tag it
4. Run the tests
"""


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init", "-q", "kiln")
    return tmp_path / "kiln"


def remembered(memctl, path, *options):
    result = memctl("remember", "--file", path, "--json", *options)
    assert result.code == 0, result.err
    return [(fact["text"], fact["project"]) for fact in result.json["added"]]


@pytest.mark.parametrize(
    "saved",
    [RULES, "\ufeff" + RULES, RULES.replace("\n", "\r\n"), RULES.replace("\n", "\n\n")],
    ids=["plain", "BOM", "CRLF", "blank"],
)
def test_each_item_is_a_fact_of_the_repository_and_a_procedure_stays_whole(memctl, repository, saved):
    (path := repository / "CLAUDE.md").write_bytes(saved.encode())
    steps = "Release:\n1. Bump the version\n2. Run the tests\n3. Tag it\n4. Run the tests"

    assert remembered(memctl, path) == [("Run the tests with `hatch run test`", "kiln"), (steps, "kiln")]
    assert remembered(memctl, path) == []
    assert "### kiln > Commands" in memctl("pack", "--project", "kiln").out


def test_a_dry_run_and_a_file_with_no_items_write_nothing(memctl, workspace, repository):
    before = commits(workspace)
    (path := repository / "AGENTS.md").write_text(RULES)
    assert len(remembered(memctl, path, "--dry-run")) == 2

    path.write_text("# Rules\n\n<!-- none yet -->\n")
    result = memctl("remember", "--file", path)
    assert result.code == 1 and "AGENTS.md" in result.err
    assert commits(workspace) == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glaze.mdc", "---\ndescription: Glazes\nalwaysApply: true\n---\n- Weigh in grams\n- Sieve twice\n"),
        ("MEMORY.md", "Weigh in grams\n§\nSieve twice\n"),
        ("mem0.json", json.dumps({"results": [{"id": "1", "memory": "Weigh in grams"}, {"memory": "Sieve twice"}]})),
    ],
)
def test_other_tools_files(memctl, tmp_path, name, content):
    (path := tmp_path / name).write_text(content, encoding="utf-8")
    assert remembered(memctl, path, "--project", "glaze") == [("Weigh in grams", "glaze"), ("Sieve twice", "glaze")]


def test_what_an_agent_wrote_is_the_agents_word(memctl, home):
    (folder := home / ".claude/projects/-srv-kiln/memory").mkdir(parents=True)
    (folder / "MEMORY.md").write_text("- [Testing](testing.md) — no mocks\n")
    (folder / "testing.md").write_text("---\nname: testing\ntype: feedback\n---\nTests use a real database.\n")

    assert [text for text, _ in remembered(memctl, folder)] == ["Tests use a real database."]
    assert "(agent)" in memctl("why", "real database").out


def test_feedback_about_the_user_and_a_files_preface_are_not_shared(memctl, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for kind, text in (("feedback", "Sam dislikes long summaries."), ("project", "The kiln is electric.")):
        (folder / f"{kind}.md").write_text(f"---\nname: {kind}_note\ndescription: d\ntype: {kind}\n---\n{text}\n")
    (folder / "CLAUDE.md").write_text("This file provides guidance to agents in this repository.\n\n- Sieve twice\n")
    memctl("remember", "--file", folder, "--project", "kiln")

    shared = memctl("pack", "--project", "kiln", "--facts-only").out
    assert [word in shared for word in ("Sam", "guidance", "project note", "Sieve")] == [False, False, True, True]
