"""The review: a model judges each fact, planted facts judge the model, and what is in doubt waits for the user."""

import io
import sys
from datetime import date, datetime, timedelta

import pytest
from scenes import (
    MEMORY,
    USER,
    add,
    days_ago,
    dream_with,
    files_holding,
    honest,
    learn,
    lines,
    listed,
    parrot,
    reasons,
    review,
    rows,
    say,
    update,
    write_chat,
)

from memctl.__main__ import main
from memctl.api import Memory
from memctl.store import Store
from memctl.workspace.layout import Workspace

SKILL_KEYS = ("name", "description", "body")
PORT, NEW_PORT, TEA = "Staging listens on port 6543", "Staging listens on port 7000", "Tea is in the cupboard"
LATER = "2026-04-01T10:00:00+00:00"
ROBOTS, AT_MIT = "I work on robots", "User works on robots at MIT"


def judging(model, answers=None, facts=None, skills=None):
    """Have the model extract these facts, or else the user's lines, and review them attentively."""

    def answer(system, user):
        if '{"facts"' in system:
            return parrot(user) if facts is None else {"facts": facts}
        numbers = {text: number for number, text, _ in listed(user)}
        return review(user, answers) | {"skills": [one | {"fact": numbers[one["fact"]]} for one in skills or []]}

    model.answer = answer


def always(op):
    def answer(system, user):
        if '{"facts"' in system:
            return parrot(user)
        return {"edits": [{"fact": number, "op": op} for number, _, _ in listed(user)]}

    return answer


def test_a_rejected_fact_reaches_no_file_and_is_not_packed_from_its_entry(memctl, workspace, model):
    said, false = "Ana reviews the patches of Bo", "Bo reviews the patches of Ana"
    facts = [{"text": false, "quote": said}, {"text": TEA, "quote": TEA}]
    judging(model, {false: {"op": "reject", "reason": "it is the other way round"}}, facts)
    memctl("consolidate", write_chat(said, TEA))
    assert false in memctl("pack", "who reviews patches").out

    result = memctl("dream", "--json")

    assert (result.code, lines(workspace), len(model.requests)) == (0, [TEA], 2)
    assert "other way round" in reasons(result)
    assert false not in memctl("pack", "who reviews patches").out + memctl("pack").out


def test_nor_does_it_reach_a_packs_summary(memctl, model):
    said, false = "Ana reviews the patches of Bo", "Bo reviews the patches of Ana"
    judging(model, {false: {"op": "reject"}}, [{"text": false, "quote": said}])
    memctl("consolidate", write_chat(said, *(f"Patches of week {n} wait for reviews by the team" for n in range(40))))
    memctl("dream")
    model.answer = lambda system, user: said
    memctl("pack", "who reviews patches", "--summarize", "--budget", 300)
    assert "Question: who" in model.requests[-1].user and false not in model.requests[-1].user


@pytest.mark.parametrize("op", ["add", "reject"])
def test_a_model_that_misjudges_planted_facts_leaves_what_no_model_would(memctl, workspace, model, op):
    say("I live in Porto.", PORT)
    model.answer = always(op)

    result = memctl("dream", "--json")

    assert (result.code, result.json["pending"], len(model.requests)) == (3, 1, 3)
    assert "too weak to be left alone" in result.err
    assert len(lines(workspace, USER)) == 1 and "Porto" in lines(workspace, USER)[0] and lines(workspace) == []


@pytest.mark.parametrize(
    "reply",
    [
        {"edits": []},
        {"edits": [{"op": "add"}, {"op": "replace"}]},
        {"edits": [], "skills": [dict.fromkeys(SKILL_KEYS, "...")]},
    ],
)
def test_a_reply_that_is_empty_or_only_copies_the_example_is_no_review(memctl, model, reply):
    say(PORT)
    model.answer = lambda system, user: parrot(user) if '{"facts"' in system else reply

    result = memctl("dream", "--json")

    assert (result.code, result.json["pending"]) == (3, 1) and "too weak" in result.err


@pytest.mark.parametrize("judged", [0, 1])
def test_nor_is_one_that_skips_a_planted_fact(memctl, workspace, model, judged):
    def answer(system, user):
        if '{"facts"' in system:
            return parrot(user)
        planted = [number for number, text, _ in listed(user) if text != PORT]
        return {"edits": [edit for edit in review(user)["edits"] if edit["fact"] not in planted[judged:]]}

    say(PORT)
    model.answer = answer
    assert "too weak" in memctl("dream").err and lines(workspace) == []


def test_a_weak_models_entries_are_not_packed(memctl, model):
    said, false = "Ana reviews the patches of Bo", "Bo reviews the patches of Ana"
    model.reply({"facts": [{"text": false, "quote": said}]})
    model.answer = always("add")
    memctl("consolidate", write_chat(said, TEA))
    assert memctl("dream").code == 3
    assert false not in memctl("pack", "who reviews patches").out

    judging(model, facts=[{"text": TEA, "quote": TEA}])
    assert [fact["text"] for fact in memctl("dream", "--json").json["added"]] == [TEA]


def test_one_misjudged_reply_is_asked_for_again_and_nothing_planted_is_stored(memctl, workspace, model):
    say(PORT)
    answers = iter([honest, always("add"), honest])
    model.answer = lambda system, user: next(answers)(system, user)
    assert (memctl("dream").code, lines(workspace)) == (0, [PORT])
    planted = [text for request in model.requests[1:] for _, text, _ in listed(request.user) if text != PORT]
    assert len(planted) == 4 and not any(files_holding(workspace, text.split()[0]) for text in planted)


def test_no_chat_has_been_read_by_a_call_whose_quotes_were_all_from_nowhere(memctl, model):
    say(PORT)
    say(TEA)
    judging(model, facts=[{"chat": 1, "text": "The user owns a yacht", "quote": "I own a yacht"}])
    assert memctl("dream", "--json").json["pending"] == 2


def test_a_chat_with_no_findable_quote_has_not_been_read(memctl, workspace, model):
    judging(model, facts=[{"text": "The user owns a yacht", "quote": "I own a yacht"}])
    assert memctl("consolidate", write_chat("I live in Porto.", PORT)).code == 3
    result = memctl("dream", "--json")
    assert (result.code, result.json["pending"], len(lines(workspace, USER))) == (3, 1, 1)
    assert "too weak to be left alone: it gave no quote that is in the chat" in result.err


def test_a_line_kept_with_no_model_leaves_only_when_the_review_deals_with_it(memctl, workspace, model):
    say("I live in Porto.", TEA)
    memctl("dream", "--no-llm")
    dream_with(model, add(TEA, TEA), facts=[{"text": TEA, "quote": TEA}])
    [porto] = lines(workspace, USER)

    say("My name is Batman.", "Only joking", at=LATER)
    memctl("dream", "--no-llm")
    judging(model, {lines(workspace, USER)[1]: {"op": "reject", "reason": "a joke"}}, facts=[])
    memctl("dream")
    assert lines(workspace, USER) == [porto]


def test_a_proposal_approved_in_any_words_is_the_users_and_one_that_was_not_is_hearsay(memctl, workspace, model):
    offer, other = "Shall I always run the linter first?", "Shall I always squash commits?"
    say(("assistant", offer), "ya go for it", ("assistant", other), "hmm whatever, lunch")
    facts = [
        {"text": "Always run the linter first", "quote": [offer, "ya go for it"]},
        {"text": "Always squash commits", "quote": [other, "hmm whatever"]},
    ]
    answers = {fact["text"]: {"op": "add", "file": "USER.md", "from_user": not n} for n, fact in enumerate(facts)}
    judging(model, answers, facts)
    assert "trusted evidence" in reasons(memctl("dream", "--json"))
    assert lines(workspace, USER) == ["Always run the linter first"]


@pytest.fixture
def doubted(memctl, model):
    """The id of a fact that the review approved, and that code doubts."""
    judging(model, facts=[{"text": AT_MIT, "quote": ROBOTS}])
    memctl("consolidate", write_chat(ROBOTS))
    assert memctl("dream").code == 3
    return memctl("dream", "--review", "--json").json[0]["id"]


def test_a_fact_that_code_doubts_waits_with_its_evidence(memctl, workspace, doubted):
    listing, briefing = memctl("dream", "--review"), memctl("pack").out
    assert listing.code == 0 and all(part in listing.out for part in ("'MIT'", f"+ {AT_MIT}", f'"{ROBOTS}"'))
    assert "dream --review" in memctl("status").out and "dream --review" in briefing
    assert "MIT" not in briefing + memctl("pack", "robots").out

    assert memctl("dream", "--accept", doubted[:9]).code == 0
    assert lines(workspace) == [AT_MIT] and "dream --review" not in memctl("pack").out


def test_a_waiting_fact_can_be_declined(memctl, workspace, doubted):
    assert memctl("undo", doubted[:9]).code == 0
    assert (memctl("dream", "--review", "--json").json, lines(workspace)) == ([], [])


def test_forgetting_covers_what_waits(memctl, workspace, doubted):
    assert memctl("forget", "robots", "--yes").code == 0
    assert (files_holding(workspace, "robots"), memctl("dream", "--review", "--json").json) == ([], [])


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("typed", "kept", "left"), [("what\ny\n", [AT_MIT], 0), ("n\n", [], 0), ("\n", [], 1)])
def test_on_a_terminal_it_asks_about_each(memctl, workspace, doubted, monkeypatch, typed, kept, left):
    with monkeypatch.context() as patch:
        for name, value in {"argv": ["memctl", "dream", "--review"], "stdin": Terminal(typed)}.items():
            patch.setattr(sys, name, value)
        patch.setattr(sys.stdout, "isatty", lambda: True)
        with pytest.raises(SystemExit):
            main()
    assert (lines(workspace), len(memctl("dream", "--review", "--json").json)) == (kept, left)


def test_an_important_line_is_disputed_until_the_user_lets_it_go(memctl, workspace, model):
    first, second = "Tomas is allergic to penicillin", "Tomas is allergic to walnuts"
    say(first)
    dream_with(model, add(first, first), importance=9)
    say(second, at=LATER)

    result = dream_with(model, update(first, second, second))

    assert (result.code, lines(workspace)) == (3, [first, second])
    assert f"(disputed) {first}" in memctl("pack").out
    memctl("dream", "--accept", result.json["hold"])
    assert lines(workspace) == [second]


def test_a_correction_of_a_pinned_line_waits_and_takes_over_the_pin(memctl, workspace, model):
    learn(model, PORT)
    memctl("pin", "6543")
    say(NEW_PORT, at=LATER)
    judging(model, {NEW_PORT: {"op": "replace", "line": PORT}})
    result = memctl("dream", "--json")
    assert (result.code, lines(workspace)) == (3, [PORT])
    memctl("dream", "--accept", result.json["hold"])
    assert lines(workspace) == [NEW_PORT] and memctl("why", "7000", "--json").json["fact"]["pinned"]


def test_a_fact_that_the_review_passes_over_twice_waits(memctl, workspace, model):
    say(PORT, TEA)
    judging(model, {TEA: []})
    [waiting] = memctl("dream", "--json").json["waiting"]
    assert (lines(workspace), waiting["add"][0]["text"], len(model.requests)) == ([PORT], TEA, 3)


def test_a_fact_with_an_end_leaves_packs_at_once_and_its_file_at_the_next_dream(memctl, workspace, model):
    away, last_day = "Marta is on holiday this week", date.today() - timedelta(days=2)
    say("im on holiday this week, Marta here", at=days_ago(6))
    judging(model, facts=[{"text": away, "quote": "im on holiday", "until": str(last_day), "importance": 9}])
    then = datetime.fromisoformat(days_ago(6))
    with Memory(Store(Workspace.open(), clock=lambda: then)) as memory:
        [fact] = memory.dream()["added"]

    assert fact["text"] in memctl("pack", "--as-of", last_day).out
    assert away not in memctl("pack").out + memctl("pack", "holiday").out and lines(workspace) == [fact["text"]]
    memctl("dream", "--no-llm")
    assert lines(workspace) == [] and fact["text"] in memctl("pack", "--as-of", last_day).out


def test_a_port_is_not_evergreen(memctl, model):
    say(PORT, "The package manager is pnpm")
    model.answer = lambda system, user: parrot(user, kind="configuration") if '{"facts"' in system else review(user)
    memctl("dream")
    assert memctl("status", "--json").json["tiers"]["working"] == 1


def test_short_chats_share_a_call_that_says_project_weekday_and_user(memctl, workspace, model):
    (workspace / USER).write_text("# User\n\n- Marta is a backend developer\n")
    model.answer = honest
    memctl("consolidate", write_chat(PORT, project="shop"), write_chat(TEA, at=LATER, project="shop"))
    [request] = model.requests
    assert all(part in request.user for part in ("Marta is a backend", "project shop", "Sunday 2026-03-01"))
    assert [row["content"] for row in rows(workspace)] == [f"- {PORT}", f"- {TEA}"]


def test_a_model_reads_turns_and_not_what_the_tools_printed(memctl, model):
    def run(id, command, output, failed):
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
        return [("assistant", [call]), ("user", [result])]

    looked = run("a", "cat notes.txt", "filler " * 200, False)
    tested = run("b", "cd api && pytest -q | tail", "Exit code 1\nAssertionError: 334 != 333", True)
    model.answer = honest
    memctl("consolidate", write_chat("Fix the tax test", *looked, *tested, ("assistant", "Stuck."), project="shop"))
    shown = model.requests[0].user
    assert "ran `pytest -q`, which failed: AssertionError: 334 != 333" in shown and "filler" not in shown


def test_a_procedure_of_two_nights_becomes_a_skill_that_the_user_can_amend(memctl, workspace, model):
    first, again = (f"To release, run make test and then git tag v{version}" for version in ("1.4.0", "1.5.0"))
    path, body = workspace / "skills/release/SKILL.md", "1. Run `make test`\n2. Run `git tag v<version>`"
    skill = {"name": "release", "description": "Release a version", "body": body}
    learn(model, first)
    say(again, at=LATER)
    judging(model, {again: [{"op": "known"}, {"op": "remove", "line": first}]}, skills=[skill | {"fact": again}])
    memctl("dream")
    assert body in path.read_text() and (workspace / MEMORY).read_text().count("make test") == 0

    say(change := "After the tag of a release, run make docs", at="2026-05-01T10:00:00+00:00")
    amended = skill | {"body": f"{body}\n3. Run `make docs`", "fact": change}
    judging(model, {change: {"op": "known"}}, skills=[amended | {"body": f"{body}\n3. Run `make wipe`"}, amended])
    assert "command that nobody gave" in reasons(memctl("dream", "--json"))
    assert "make docs" in path.read_text()
    memctl("undo")
    assert body in path.read_text() and "make docs" not in path.read_text()


def test_a_rule_that_a_skill_takes_in_does_not_stay_as_a_line(memctl, workspace, model):
    said, fact = "From now on run make docs before every release", "A release begins with make docs"
    say(said, project="kiln")
    skill = {"name": "release", "description": "Before a release", "body": "1. Run `make docs`", "fact": fact}
    judging(
        model, {said: {"op": "known"}, fact: {"op": "known"}}, facts=[{"text": fact, "quote": said}], skills=[skill]
    )
    memctl("dream")
    assert (workspace / "skills/release/SKILL.md").exists() and lines(workspace) == []


def test_a_skill_that_the_user_wrote_takes_a_new_step(workspace, model):
    (path := workspace / "skills/release-site/SKILL.md").parent.mkdir(parents=True)
    head = "---\nname: release-site\ndescription: Release the website\nowner: me\n---\n"
    path.write_text(f"{head}1. Run make build\n2. Run make upload\n")
    say(said := "To release the website, run make build, then run make check, then run make upload.")
    body = "1. Run make build\n2. Run make check\n3. Run make upload"
    dream_with(model, skills=[{"name": "release-site", "description": "Release", "body": body, "quote": said}])
    assert path.read_text() == f"{head}{body}\n"


def test_a_malformed_reply_is_reported_by_the_field_at_fault(memctl, model):
    model.answer = lambda system, user: {"facts": [TEA]}
    assert "`facts`" in memctl("consolidate", write_chat(TEA)).err
