"""What a coding agent is given: the briefing, the turns that answer a prompt, and silence."""

import json
import re
import shutil

import pytest
from agent_log import AgentLog
from conftest import move_home, run_memctl

from memctl import Memory
from memctl.base.tokens import count_tokens

LOCKED = "sqlite3.OperationalError: database is locked"
EXPIRED = "Error: registry login expired for pottery-images"


def write_logs(logs):
    log = AgentLog(logs, days_ago=9).ask("The firing schedule drifts by a minute each hour, see firing/ramp.py")
    log.say("Now the ramp:").edit("firing/ramp.py").run("cat firing/ramp.py", "def ramp(): ...")
    log.say("Ramps now count monotonic seconds, because the wall clock jumps when NTP corrects it.")
    log.ask("no, don't use poetry here, we use hatch").run("hatch run test", "12 passed").say("Switched.")

    log = AgentLog(logs, days_ago=6).ask("make the booking tests pass").run("hatch run test", LOCKED, failed=True)
    log.say("Perhaps the retry count is too low.").edit("booking/retry.py").run("hatch run test", LOCKED, failed=True)
    log.edit("booking/store.py").run("hatch run test", "12 passed").say("Fixed by turning on WAL journalling.")
    log.run('git commit -am "Use WAL"', "[main 5d2c9e1] Use WAL\n 1 file changed").say("Committed.")

    log = AgentLog(logs, days_ago=4).ask("publish the controller image").run("just publish", EXPIRED, failed=True)
    log.run("just login-registry", "ok").run("just publish", "pushed").say("The image is published as 2.4.")

    log = AgentLog(logs, branch="feat/cones").ask("Add cone charts to the firing report").edit("report/cones.py")
    log.plan(done=["Draw the chart"], open=["Label the axes", "Explain cones in the manual"])
    log.run("hatch run test", "E   AssertionError: assert 1222 == 1220\nFAILED tests/test_cones.py", failed=True)
    log.say("The chart is drawn, but cone 6 is two degrees off.")

    log = AgentLog(logs, project="shop", days_ago=2).ask("the basket badge overlaps the logo on phones")
    log.edit("web/basket.css").say("The badge now uses a flex gap.")

    letter = {"role": "user", "content": "The studio insurance is renewed in May.", "timestamp": log.now.isoformat()}
    (logs / "export.json").write_text(json.dumps([letter]))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    (folder / "logs").mkdir()
    write_logs(folder / "logs")
    with pytest.MonkeyPatch.context() as patch:
        move_home(patch, folder)
        for args in (["init"], ["consolidate", "--no-llm", folder / "logs"], ["dream", "--no-llm"]):
            assert run_memctl("-w", folder / "memory", *args).code == 0
    return folder / "memory"


@pytest.fixture
def work(stored, home, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMCTL_WORKSPACE", str(shutil.copytree(stored, tmp_path / "work")))
    return run_memctl


def given(prompt, project="kiln"):
    with Memory.open() as memory:
        return memory.pack(prompt, 600, ids=True, only_relevant=True, project=project)


def undated(text):
    return re.sub(r"\d{4}-\d\d-\d\d", "DAY", re.sub(r"\(t[0-9a-f]{8}\)", "(ID)", text))


def test_the_briefing_says_where_the_work_stopped_and_then_stops(work):
    rules, _, recaps = undated(work("pack", "--project", "kiln").out).partition("## Last time")

    assert "we use hatch" in rules
    assert recaps == (
        " in kiln: DAY, feat/cones (ID)\n"
        "Asked: Add cone charts to the firing report\n"
        "Changed: report/cones.py\n"
        "Failing: hatch run test: AssertionError: assert 1222 == 1220; FAILED tests/test_cones.py\n"
        "Done: Draw the chart\n"
        "To do: Label the axes; Explain cones in the manual\n"
        "Ended: The chart is drawn, but cone 6 is two degrees off.\n"
        "## Other recent chats\n"
        "- DAY publish the controller image → The image is published as 2.4. (ID)\n"
        "- DAY make the booking tests pass → Use WAL (ID)\n"
        "- DAY The firing schedule drifts by a minute each hour, see firing/ramp.py → Ramps now count monotonic "
        "seconds, because the wall clock jumps when NTP corrects it. (ID)\n"
        "</memory>\n"
    )


def test_a_briefing_of_all_projects_labels_them(work):
    briefing = undated(work("pack").out)

    assert "- DAY shop: the basket badge overlaps" in briefing
    assert "insurance" in briefing


@pytest.mark.parametrize(
    ("prompt", "wanted", "unwanted"),
    [
        (f"Traceback (most recent call last):\n{LOCKED}", ["booking/store.py", "WAL"], ["retry"]),
        (EXPIRED, ["Ran: just login-registry"], ["WAL"]),
        ("why was firing/ramp.py changed?", ["monotonic seconds"], ["Now the ramp", "has been updated", "def ramp"]),
        ("how do I publish the image?", ["Ran: just publish"], ["cone"]),
        ("where did I leave off?", ["To do: Label the axes"], ["WAL"]),
        ("what did we do yesterday?", ["Add cone charts"], ["publish"]),
        ("what did I do in the last two weeks?", ["cone charts", "publish", "booking", "drifts"], ["basket"]),
        ("when is the studio insurance renewed?", ["in May"], ["cone"]),
    ],
)
def test_a_prompt_gets_the_work_that_answers_it(work, prompt, wanted, unwanted):
    text = given(prompt)
    assert [words for words in wanted + unwanted if words in text] == wanted


@pytest.mark.parametrize(
    "prompt",
    [
        "yes, do that",
        "that test is wrong",
        "add a login page for the studio's members",
        "how do I resize an image in GIMP?",
        "why does the basket badge overlap the logo?",
        "renew the studio insurance",
    ],
)
def test_a_prompt_gets_nothing_when_this_project_has_nothing_for_it(work, prompt):
    assert given(prompt) == ""


def test_an_earlier_copy_of_the_request_is_no_answer(work):
    assert "User: publish the controller image" not in given("publish the controller image")


@pytest.mark.parametrize("layout", ["markdown", "vm", "json"])
@pytest.mark.parametrize("query", ["", "hatch test locked publish ramp badge", "what did I do this month?"])
def test_work_never_exceeds_the_budget(work, layout, query):
    with Memory.open() as memory:
        for budget in (0, 30, 75, 110, 160, 240, 400, 900):
            packed = memory.pack_report(query, budget, format=layout)
            assert count_tokens(packed["text"]) <= packed["tokens"] <= budget


def test_search_finds_the_error_itself_and_a_commit_by_its_hash(work):
    assert LOCKED in work("search", "database is locked", "--json").json[0]["text"]
    assert "Use WAL" in work("search", "5d2c9e1", "--json").json[0]["text"]


def test_search_with_no_query_lists_chats_newest_first(work):
    hits = work("search", "--project", "kiln", "--limit", "3", "--json").json

    assert [(hit["kind"], hit["text"][:15]) for hit in hits] == [
        ("chat", "Add cone charts"),
        ("chat", "The studio insu"),
        ("chat", "publish the con"),
    ]


@pytest.mark.parametrize("line", ["- The controller listens on port 9400\n", ""])
def test_a_sentence_is_not_given_once_its_fact_was_corrected_or_deleted(memctl, workspace, tmp_path, line):
    log = AgentLog(tmp_path, days_ago=3).ask("Remember that the controller listens on port 8125. Now start it.")
    log.run("just start", "started").say("Noted, port 8125. The controller is up.")
    memctl("consolidate", "--no-llm", log.path)
    memctl("dream", "--no-llm")
    facts = workspace / "memory/MEMORY.md"
    facts.write_text(re.sub(r"(?m)^.*8125.*\n", line, facts.read_text()))

    for text in (given("which port does the controller listen on?"), memctl("pack", "--project", "kiln").out):
        assert ("8125" in text, "9400" in text) == (False, bool(line))
    assert "8125" in memctl("search", "controller port").out
    assert "8125" in memctl("pack", "controller port", "--as-of", str(log.day)).out


def test_the_briefing_quotes_how_the_user_steered_and_passes_over_a_trivial_chat(memctl, tmp_path):
    log = AgentLog(tmp_path, days_ago=3).ask("write the glaze calculator").edit("glaze.py").say("Written.")
    log.ask("the output should be in grams").edit("glaze.py").say("It is.").ask("run it for me please").say("It ran.")
    AgentLog(tmp_path, days_ago=2).ask("add a sieve step").edit("sieve.py").say("Added.")
    AgentLog(tmp_path).ask("tell me your version").say("4.1")
    memctl("consolidate", "--no-llm", *tmp_path.glob("*.jsonl"))

    briefing = undated(memctl("pack", "--project", "kiln").out)
    assert "Asked: add a sieve step" in briefing and "version" not in briefing
    assert briefing.endswith('\n- "the output should be in grams"\n</memory>\n')
