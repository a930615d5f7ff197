"""What goes into a pack, and in which order."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import git
from fake_model import status
from filelock import FileLock
from scenes import MEMORY, USER, append, delete_line, dream_with, files_holding, say, update

from memctl.base.tokens import count_tokens
from memctl.index import database
from memctl.index.scope import Scope
from memctl.packing import pack
from memctl.packing.options import PackOptions
from memctl.store import Store

FILLER = [f"Plot {n} of the garden needs {n * 3} litres of water before the weekend market." for n in range(40)]


def on(day):
    return f"{day}T10:00:00+00:00"


def test_an_empty_memory_packs_nothing(memctl):
    assert memctl("pack", "anything").out == ""
    assert memctl("pack", "--json").json["items"] == []


def test_talk_is_shown_in_order_under_dates_after_the_stable_parts(memctl, workspace):
    say("The kiln cracked today.", ("assistant", "Let the kiln cool first."), at=on("2025-03-02"))
    say("I bought a kiln.", at=on("2025-01-05"))
    (workspace / USER).write_text("# User\n\n## Work\n\n- Is a potter\n")

    assert memctl("pack", "kiln").out == (
        "<memory>\n## USER.md\n### Work\n- Is a potter\n## 2025-01-05\nUser: I bought a kiln.\n"
        "## 2025-03-02\nUser: The kiln cracked today.\nAssistant: Let the kiln cool first.\n</memory>\n"
    )


def test_a_briefing_has_facts_history_and_skills(memctl, workspace):
    say("We agreed to fire the kiln on Mondays only.")
    memctl("remember", "The glaze supplier is in Leeds")
    (workspace / "skills/fire").mkdir(parents=True)
    (workspace / "skills/fire/SKILL.md").write_text("---\nname: fire\ndescription: Load a kiln\n---\nStack shelves.")

    briefing = memctl("pack").out

    assert all(part in briefing for part in ("Mondays only", "- The glaze supplier", "fire/SKILL.md): Load a kiln"))
    assert "Stack shelves" not in briefing


def test_the_working_set_gets_a_third_and_pins_come_first(memctl, workspace):
    memctl("remember", "The safe code is in the blue folder", "--pin")
    (workspace / USER).write_text("".join(f"- Likes variety {n} of apple\n" for n in range(200)) + "- Dislikes water\n")
    say(*FILLER)

    result = memctl("pack", "water", "--budget", 300)

    assert "blue folder" in result.out
    assert "Dislikes water" in result.out
    assert count_tokens(result.out.partition("## USER.md")[2].partition("\n## ")[0]) <= 100
    assert "working set is larger" in result.err


def test_an_included_item_that_is_too_long_is_cut_and_marked(memctl):
    say(" ".join(FILLER))
    wanted = memctl("search", "garden", "--json").json[0]["id"]

    packed = memctl("pack", "unrelated", "--include", wanted[:9], "--budget", 110)

    assert "User: Plot 0 of" in packed.out
    assert packed.out.endswith(" …\n</memory>\n")
    assert "too small" in packed.err
    assert "…" not in memctl("pack", "--include", wanted, "--budget", 50).out
    assert memctl("pack", "--include", "m00000000").code == 1


def test_as_of_shows_the_facts_that_held_then(memctl, model):
    say("The office is in Porto.", at=on("2024-01-10"))
    dream_with(
        model, {"op": "add", "file": "MEMORY.md", "text": "The office is in Porto", "quote": "office is in Porto"}
    )
    say("The office is now in Lisbon.", at=on("2025-01-10"))
    dream_with(model, update("The office is in Porto", "The office is in Lisbon", "office is now in Lisbon"))

    then, now = memctl("pack", "office", "--as-of", "2024-06-01").out, memctl("pack", "office").out

    assert "- The office is in Porto" in then
    assert "Lisbon" not in then
    assert "- The office is in Lisbon" in now
    assert "- The office is in Porto" not in now
    assert "superseded fact: The office is in Porto" in memctl("search", "Porto").out


def test_a_project_sees_its_own_and_what_belongs_to_none(memctl):
    say("The api listens on port 7001.", project="api")
    say("The site listens on port 7002.", project="site")
    say("The printer listens on port 7003.")
    memctl("remember", "Always use port 7004", "--project", "site")

    # A chat that belongs to no project never enters a project's briefing.
    for query, wanted in ((["port"], ["7001", "7003"]), ([], ["7001"])):
        packed = memctl("pack", *query, "--project", "api").out
        assert [port for port in ("7001", "7002", "7003", "7004") if port in packed] == wanted


def test_vm_prints_media_on_lines_of_their_own(memctl, workspace):
    media = [
        {"kind": "image", "caption": "a kiln", "width": 800, "height": 600},
        {"kind": "audio", "seconds": 125, "transcript": "the kiln hums"},
        {"kind": "video", "seconds": 90, "scenes": 4, "caption": "kiln"},
    ]
    message = {"id": "m12345678", "conversation": "t1", "at": on("2025-01-01"), "role": "user", "text": 'My "kiln"'}
    (workspace / "memory/transcripts").mkdir(exist_ok=True)
    (workspace / "memory/transcripts/one.jsonl").write_text(
        json.dumps(message | {"media": media, "source": "a"}) + "\n"
    )
    (workspace / USER).write_text("# Changed\n")

    assert memctl("pack", "kiln", "--format", "vm").out.split("\n")[1:5] == [
        'U (m12345678): "My \\"kiln\\""',
        "I (m12345678): [IMAGE: a kiln, 800x600]",
        'D (m12345678): [AUDIO: 2:05 duration, transcript: "the kiln hums"]',
        'V (m12345678): [VIDEO: 1:30 duration, 4 scenes, topic: "kiln"]',
    ]


def test_explain_goes_to_stderr_and_leaves_the_pack_alone(memctl):
    say(*FILLER)

    explained = memctl("pack", "-", "--budget", 120, "--explain", stdin="plot 7")

    assert explained.out == memctl("pack", "plot 7", "--budget", 120).out
    assert all(part in explained.err for part in ("\nin ", "\nmissed ", "█", "of 120 tokens"))


def test_only_clear_answers_and_none_twice(workspace):
    say("The staging database listens on port 6543.", "Thanks, go ahead.", *FILLER)
    with Store.open(workspace) as store:

        def relevant(query, scope=Scope(), **more):  # noqa: B008
            return pack(store, query, PackOptions(600, only_relevant=True, **more), scope)

        first = relevant("which port does the staging database use?")
        assert [item["text"] for item in first["items"]] == ["The staging database listens on port 6543."]
        assert relevant("staging database port", exclude=first["keys"])["text"] == ""
        own = store.index.stored_by_id([first["items"][0]["id"]]).popitem()[1]["conversation"]
        assert relevant("staging database port", Scope(own_chats=(own,)))["text"] == ""
        assert relevant("thanks, go ahead")["text"] == ""
        assert relevant("write a parser for the water company's invoices")["text"] == ""


def test_a_summary_is_made_once_and_linked_to_its_sources(memctl, workspace, model):
    say(*FILLER)
    model.reply("The later plots need ever more water.")

    first = memctl("pack", "garden water", "--budget", 400, "--summarize")
    head = git(workspace, "rev-parse", "HEAD")

    assert "Summary: The later plots need ever more water." in first.out
    assert count_tokens(first.out) <= 400
    assert memctl("pack", "garden water", "--budget", 400, "--summarize").out == first.out
    assert (len(model.requests), git(workspace, "rev-parse", "HEAD")) == (1, head)
    with Store.open(workspace) as store:
        (summary,) = (head.id for head in store.index.entry_heads() if head.method == "digest")
        sources = store.index.stored_by_id(store.index.entries([summary])[summary]["sources"]).values()
    assert sources
    assert all(source["text"] in model.requests[0].user and source["text"] not in first.out for source in sources)


def test_a_summary_loses_what_its_sources_do_not_hold(memctl, model):
    say(*FILLER)
    model.reply("The garden plots need water.\nThe garden plots get water from Zanzibar.")

    packed = memctl("pack", "garden water", "--budget", 400, "--summarize").out

    assert "Summary: The garden plots need water." in packed and "Zanzibar" not in packed


def test_a_failed_summary_leaves_the_plain_pack(memctl, model):
    say(*FILLER)
    model.fail(status(401))

    result = memctl("pack", "garden water", "--budget", 400, "--summarize")

    assert (result.code, result.out) == (3, memctl("pack", "garden water", "--budget", 400).out)


def test_the_same_bytes_after_a_rebuild(memctl, workspace):
    for day in (3, 1, 2):
        say(*FILLER[day::3], at=on(f"2025-01-0{day}"))
    (workspace / MEMORY).write_text("- The garden gate sticks\n- The garden hose leaks\n")
    asked = [("pack", *query, "--budget", 200, "--json", "--timestamps") for query in (["garden"], [])]
    before = [memctl(*args).out for args in asked]

    shutil.rmtree(workspace / ".memctl")

    assert [memctl(*args).out for args in asked] == before


def test_a_pack_does_not_wait_for_a_long_refresh(memctl, workspace, monkeypatch):
    memctl("remember", "The gate code is in the diary")
    (workspace / USER).write_text("- Is new here\n")
    monkeypatch.setattr(database, "_READER_TIMEOUT", 0.05)

    with FileLock(workspace / ".memctl/index.lock"), ThreadPoolExecutor() as pool:
        result = pool.submit(memctl, "pack", "gate").result()

    assert "gate code" in result.out
    assert "still updating" in result.err


def test_packs_that_race_to_build_the_index_agree(workspace):
    say(*FILLER)
    shutil.rmtree(workspace / ".memctl")

    def packed(_):
        with Store.open(workspace) as store:
            return pack(store, "plot 7")["text"]

    with ThreadPoolExecutor(6) as pool:
        (text,) = set(pool.map(packed, range(6)))
    assert FILLER[7] in text


@pytest.mark.parametrize("index", ["fresh", "stale", "missing", "corrupt"])
def test_a_read_only_workspace_is_packed_and_left_alone(memctl, workspace, monkeypatch, index):
    say("The gate code is in the diary.")
    if index == "stale":
        (workspace / USER).write_text("- Keeps a diary\n")
    elif index == "missing":
        (workspace / ".memctl/index.sqlite").unlink()
    elif index == "corrupt":
        (workspace / ".memctl/index.sqlite").write_bytes(b"nonsense" * 999)
    before = {path: path.read_bytes() for path in (workspace / ".memctl").glob("index*")}
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Permissions do not bind root.

    packed = memctl("pack", "diary").out

    assert "gate code" in packed
    assert ("Keeps a diary" in packed) == (index == "stale")
    assert {path: path.read_bytes() for path in (workspace / ".memctl").glob("index*")} == before


@pytest.mark.parametrize("args", [("--budget", -1), ("--as-of", "soon"), ("--json", "--format", "vm")])
def test_senseless_options_are_wrong_usage(memctl, args):
    assert memctl("pack", *args).code == 2


SECTIONS = """# Memory

## Billing
### Production
- Port 1111
- Runs Postgres

Never do these:
- Force push

## Search
### Production
- Port 3333
- Runs Postgres
"""


@pytest.mark.parametrize(
    ("format", "form"),
    [("markdown", "### {}\n- {}\n"), ("vm", '"{}: {}"'), ("json", '"section": "{}", "text": "{}"')],
)
def test_a_line_is_packed_with_every_heading_and_lead_in_above_it(memctl, workspace, format, form):
    (workspace / "memory/MEMORY.md").write_text(SECTIONS)
    packed = memctl("pack", "--format", format).out
    assert form.format("Billing > Production", "Port 1111") in packed
    assert form.format("Search > Production", "Port 3333") in packed
    assert form.format("Billing > Production > Never do these", "Force push") in packed
    assert packed.count("Runs Postgres") == 2 and packed.count("Never do these") == 1


def test_a_line_is_found_by_an_outer_heading_and_shown_with_it(memctl, workspace):
    (workspace / "memory/MEMORY.md").write_text(SECTIONS)
    assert "fact (Search > Production): Port 3333" in memctl("search", "search").out


def test_a_line_written_or_moved_under_a_projects_heading_is_that_projects(memctl, workspace):
    memctl("remember", "Port is 6543", "--project", "api")
    memctl("remember", "Port is 80", "--project", "web")
    (workspace / "memory/MEMORY.md").write_text("# M\n## API\n- Ship with make\n## web\n- Port is 80\n- Port is 6543\n")
    for _ in range(2):
        api, web = (memctl("pack", "--project", name).out for name in ("api", "web"))
        assert "Ship" in api and "Ship" not in web and "6543" in web and "6543" not in api
        memctl("remember", "This records the edit")


def test_a_briefing_has_neither_a_repeated_entry_nor_the_source_of_a_deleted_line(memctl, workspace):
    for day in (1, 2):
        say("We moved the billing database to Postgres", at=f"2026-03-0{day}T10:00:00+00:00")
    say("Always show me the SQL first")
    memctl("dream")
    delete_line(workspace, "Always show me the SQL first", "USER.md")
    briefing = memctl("pack").out
    assert briefing.count("billing") == 1 and "SQL first" not in briefing


def test_a_line_that_held_then_is_shown_under_its_file(memctl):
    say("I live in Porto", at="2026-03-01T10:00:00+00:00")
    say("I live in Faro", at="2026-05-01T10:00:00+00:00")
    memctl("dream")
    assert "## USER.md\n- I live in Porto" in memctl("pack", "--as-of", "2026-04-01").out


@pytest.mark.parametrize("command", ["pack", "search"])
def test_a_project_or_tag_that_nothing_has_is_named(memctl, command):
    memctl("remember", "Port is 80", "--project", "web", "--tag", "ops")
    assert memctl(command, "port", "--project", "Web", "--tag", "OPS").err == ""
    warnings = memctl(command, "port", "--project", "wbe", "--tag", "osp").err
    assert "project 'wbe'" in warnings and "tag 'osp'" in warnings


@pytest.mark.parametrize(
    "text",
    [
        "<private>\n\n## Zebrawood\n\n- zebrawood\n\nZebrawood.\n</private>\n\n- pills\n",
        "<private>A doctor. For zebrawood</private>:\n\n- pills\n",
        "## Pills <private>zebrawood</private>\n\nTake <private>zebrawood</private> daily.\n\n- pills\n",
    ],
)
def test_private_text_in_a_markdown_file_stays_there(memctl, workspace, text):
    (workspace / USER).write_text(f"# User\n\n{text}")
    memctl("remember", "This records the edit")
    packed = memctl("pack").out
    assert "- pills" in packed and "zebrawood" not in packed.lower()
    assert files_holding(workspace, "zebrawood") == [USER]


def test_a_key_in_a_heading_in_prose_or_in_a_skill_reaches_no_pack_index_or_prompt(memctl, workspace, model):
    key = "ghp_" + "a1" * 18
    append(workspace / MEMORY, f"\n## Key {key}\n\nUse {key}.\n\n- The kiln is hot\n")
    (skill := workspace / "skills/kiln/SKILL.md").parent.mkdir(parents=True)
    skill.write_text(f"---\nname: kiln\ndescription: use {key}\n---\nSend {key}\n")
    say("The kiln is cold")
    dream_with(model)
    assert "Key [REDACTED]" in str(model.requests) and key not in str(model.requests) + memctl("pack").out
    assert files_holding(workspace, key) == [MEMORY, "skills/kiln/SKILL.md"]


def test_a_long_lead_in_is_packed_and_found_whole(memctl, workspace):
    (workspace / MEMORY).write_text(f"# M\n\nAsk Priya before {'touching or ' * 20}moving these:\n\n- the ledger\n")
    assert "Ask Priya" in memctl("search", "Priya").out


def test_a_lead_in_that_is_named_like_a_project_scopes_nothing(memctl, workspace):
    memctl("remember", "Built with Sphinx", "--project", "docs")
    append(workspace / MEMORY, "\n## General\n\nDocs:\n\n- The wiki is on port 81\n")
    assert "wiki" in memctl("pack", "--project", "billing").out


def test_a_summary_of_no_budget_is_an_empty_pack(memctl, model):
    say("Lunch is at noon.")
    result = memctl("pack", "lunch", "--budget", "0", "--summarize")
    assert (result.code, result.out, model.requests) == (0, "", [])


def test_a_format_is_packed_and_a_forms_blank_is_not(memctl, workspace):
    remembered, written = "Commit subjects: <type and short summary>", "Branch names: <ticket and topic>"
    memctl("remember", remembered)
    memctl("remember", "(see the wiki for the rest)")
    append(workspace / MEMORY, f"\n- {written}\n- (add facts here)\n")
    append(workspace / USER, "\n- **Name**: (your name)\n")
    packed = memctl("pack").out
    assert remembered in packed and written in packed and "see the wiki" in packed
    assert "your name" not in packed and "add facts" not in packed
