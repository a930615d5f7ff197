"""The litellm back end, against a provider on loopback."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from email.utils import format_datetime

import pytest
from fake_model import CUT_OFF, EMPTY, HALF_SENT, HANG, KEY, OVERFLOW, REFUSAL, TRICKLE, Fault, status
from pydantic import BaseModel

from memctl.base.errors import MemctlError
from memctl.llm import BadReply, CapReached, Outage, TooLong, open_model, set_up_model, spent_today
from memctl.llm.keys import keys_path
from memctl.workspace.layout import Workspace
from memctl.workspace.settings import Settings, config_path, load_user_config


class Fact(BaseModel):
    text: str


class Facts(BaseModel):
    facts: list[Fact] = []


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are noted and not taken."""
    noted = []
    monkeypatch.setattr("memctl.llm.model.sleep", noted.append)
    return noted


def capped(folder, **caps):
    return Workspace(folder, Settings(**caps))


def ask(workspace=None):
    return open_model(workspace).ask_text("Be brief.", "Hello")


def test_a_key_in_the_environment_does_not_choose_a_model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert open_model(None) is None


def test_no_llm_and_a_name_each_beat_the_environment(model):
    assert open_model(None, no_llm=True) is None
    assert open_model(None, "openai/other").name == "openai/other"


def test_the_schema_is_forwarded_and_the_reply_validated(model):
    model.reply({"facts": [{"text": "Ana rows", "unknown": 1}]})

    assert open_model(None).ask_json("Extract.", "I row", Facts) == Facts(facts=[Fact(text="Ana rows")])
    [request] = model.requests
    assert (request.system, request.user) == ("Extract.", "I row")
    assert request.body["response_format"]["json_schema"]["schema"] == Facts.model_json_schema()


def test_an_endpoint_that_takes_no_schema_is_asked_without_one(model):
    model.reply(status(400, message="This response_format type is unavailable"), {"facts": []}, {"facts": []})
    asked = open_model(None)

    assert [asked.ask_json("a", "b", Facts), asked.ask_json("a", "b", Facts)] == [Facts(), Facts()]
    assert ["response_format" in request.body for request in model.requests] == [True, False, False]


@pytest.mark.parametrize(
    "reply",
    [
        '```json\n{"facts": [{"text": "Ana rows"}]}\n```',
        'Sure {name}! Here:\n{"facts": [{"text": "Ana rows"}]}\nAnything else?',
        '<think>Perhaps {"facts": []}?</think>{"facts": [{"text": "Ana rows"}]}<|im_end|>',
        'Perhaps {"facts": []}?</think>\n{"facts": [{"text": "Ana rows"}]}',
        '{"facts": [{"text": "\\u001b[31mAna rows\\u0000<|eot_id|>"}]}',
    ],
)
def test_json_is_found_in_whatever_a_model_wraps_it_in(model, reply):
    model.reply(reply)
    assert open_model(None).ask_json("a", "b", Facts).facts == [Fact(text="Ana rows")]


@pytest.mark.parametrize("reply", ["Summary:", "## Summary\n\n**Goal:**", "..."])
def test_headings_alone_are_an_empty_reply(model, reply):
    model.reply(reply)
    with pytest.raises(BadReply, match="empty"):
        ask()


def test_a_summary_may_mention_a_think_tag(model):
    model.reply("The parser drops <think> tags. Ana rows.")
    assert ask() == "The parser drops <think> tags. Ana rows."


def test_a_fact_may_mention_a_think_tag(model):
    model.reply({"facts": [{"text": "The parser drops </think> and <think>"}]})
    assert open_model(None).ask_json("a", "b", Facts).facts[0].text == "The parser drops </think> and <think>"


@pytest.mark.parametrize(
    "reply",
    [
        "{}",
        "[]",
        "No facts.",
        '{"error": "overloaded"}',
        '{"facts": "none"}',
        '{"answer": {"facts": []}, "more": "and then it stops',
        'For example {"facts": []}. So: {"facts": [{"text": "Ana rows"}]}',
        '<think>It is {"facts": []}',
        pytest.param('{"facts": ' + "[" * 100_000, id="deep"),
    ],
)
def test_nonsense_is_never_taken_for_nothing_to_keep(model, reply):
    model.reply(reply, reply)
    with pytest.raises(BadReply):
        open_model(None).ask_json("a", "b", Facts)


@pytest.mark.parametrize(
    "replies",
    [
        ['{"facts": [{"text": "Ana rows"},]}'],
        ['[{"text": "Ana rows"}]'],
        ["```json\n{'facts': [{text: 'Ana rows'}]}\n```"],
        ["Here are the facts.", '{"facts": [{"text": "Ana rows"}]}'],
    ],
)
def test_a_reply_that_is_nearly_json_is_mended_or_else_asked_for_again(model, replies):
    model.reply(*replies)
    assert open_model(None).ask_json("a", "b", Facts).facts[0].text == "Ana rows"
    assert len(model.requests) == len(replies)


@pytest.mark.parametrize(
    "reply",
    [
        "<think>hm</think>\nAna rows.",
        "hm</think>Ana rows.",
        "<|im_start|>assistant\nAna rows.<|im_end|>",
        "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Ana rows.",
        "\x1b[2JAna rows.</s>",
    ],
)
def test_text_loses_thoughts_and_template_tokens(model, reply):
    model.reply(reply)
    assert ask() == "Ana rows."


@pytest.mark.parametrize(
    ("fault", "failure", "attempts"),
    [
        (status(401), Outage, 1),
        (status(404), Outage, 1),
        (status(429), Outage, 3),
        (status(429, retry_after=3600), Outage, 1),
        (status(500), Outage, 3),
        (status(503), Outage, 3),
        (HALF_SENT, Outage, 3),
        (OVERFLOW, TooLong, 1),
        (status(400, message="request (9000 tokens) exceeds the available context size"), TooLong, 1),
        (CUT_OFF, TooLong, 1),
        (EMPTY, BadReply, 1),
        (REFUSAL, BadReply, 1),
        (Fault(text="Ana ro", finish_reason="error"), BadReply, 1),
        (Fault(text="Ana ro", finish_reason="network_error"), BadReply, 1),
        (Fault(text="Ana ro", finish_reason="a_reason_from_next_year"), BadReply, 1),
        (status(429, message="Request too large for m on tokens per min (TPM): Limit 30, Requested 40."), TooLong, 1),
        (status(403, message='m requires moderation on OpenAI. Your input was flagged for "x".'), BadReply, 1),
        ("I'm sorry, but I can't help with that.", BadReply, 1),
    ],
)
def test_each_fault_is_its_own_kind_of_failure_and_prints_nothing(model, waits, capfd, fault, failure, attempts):
    model.fail(fault)
    with pytest.raises(failure):
        ask()
    assert len(model.requests) == attempts
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "fault",
    [
        status(429, None, "You exceeded your current quota, please check your plan and billing details."),
        status(400, None, "Your credit balance is too low to access the Anthropic API."),
        status(402, None, "Add more at the settings page."),
    ],
)
def test_an_empty_account_is_named_and_not_retried(model, fault):
    model.fail(fault)
    with pytest.raises(Outage) as failure:
        ask()
    assert ("Add credit" in failure.value.fix, len(model.requests)) == (True, 1)


def test_a_wait_may_be_named_in_the_body(model, waits):
    model.reply(status(429, None, "You exceeded your current quota. Please retry in 12.5s."), "at last")
    assert (ask(), waits) == ("at last", [12.5])


@pytest.mark.parametrize(
    ("name", "listed_as"),
    [
        ("openrouter/openai/gpt-5-mini", "gpt-5-mini"),
        ("openrouter/anthropic/claude-sonnet-4.5:nitro", "claude-sonnet-4-5"),
        ("openai/responses/GPT-5-mini", "gpt-5-mini"),
        ("bedrock/converse/us.anthropic.claude-sonnet-4-6", "us.anthropic.claude-sonnet-4-6"),
    ],
)
def test_a_model_is_known_through_a_gateway_or_a_route(name, listed_as):
    found, listed = open_model(None, name), open_model(None, listed_as)
    assert (found.window, found.price(1, 1)) == (listed.window, listed.price(1, 1))
    assert found.window > 100_000


def test_aliases_and_new_models_get_a_fair_window(monkeypatch):
    assert open_model(None, "anthropic/claude-sonnet-latest").price(1, 1) > 0
    assert open_model(None, "anthropic/claude-sonnet-19").window >= 200_000
    assert open_model(None, "openrouter/someone/brand-new").window == 32_768
    monkeypatch.setenv("MEMCTL_API_BASE", "http://127.0.0.1:1/v1")
    assert open_model(None, "openai/gpt-oss-20b").window == 8192


def test_an_unlisted_model_gets_room_to_reason_unless_it_refuses_that(model):
    model.reply(status(400, message="max_tokens must be at most 8192"), "first", "second")
    asked = open_model(None)
    assert [asked.ask_text("a", "b"), asked.ask_text("a", "b")] == ["first", "second"]
    assert [request.body["max_tokens"] for request in model.requests] == [16_384, 4096, 4096]


@pytest.mark.parametrize("fault", [HANG, TRICKLE])
def test_a_provider_that_never_finishes_is_given_up_on(model, monkeypatch, fault):
    monkeypatch.setenv("MEMCTL_MODEL_TIMEOUT", "0.3")
    model.fail(fault)
    with pytest.raises(Outage, match="in time"):
        ask()


def test_retries_wait_as_long_as_the_provider_says(model, waits):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=50), usegmt=True)
    model.reply(status(429, retry_after=7), status(503, retry_after=later), "first", status(500, None), "second")

    assert [ask(), ask()] == ["first", "second"]
    assert waits == [7, pytest.approx(35, abs=15), 1]


def test_the_check_is_tiny_and_passes_a_model_that_rambles_but_not_a_silent_one(model):
    model.reply(CUT_OFF, EMPTY)

    open_model(None).check()
    with pytest.raises(BadReply):
        open_model(None).check()
    assert model.requests[0].body["max_tokens"] <= 32


def test_a_prompt_that_cannot_fit_is_not_sent(model):
    asked = open_model(None)
    model.reply("fits")

    assert asked.ask_text("", " word" * asked.room) == "fits"
    with pytest.raises(TooLong):
        asked.ask_text("", " word" * asked.window)
    assert len(model.requests) == 1


def test_secrets_reach_neither_the_model_nor_an_error(model):
    token = "ghp_" + "a1B2" * 9
    model.fail(status(401, message=f"Incorrect key {KEY}, and {token}"))

    with pytest.raises(Outage) as failure:
        open_model(None).ask_text(f"System {token}", f"Mine is {token} <private>diary</private>")

    seen = model.requests[0].text + str(failure.value)
    assert not [secret for secret in (token, KEY, "diary") if secret in seen]


def test_ollama_gets_the_chat_endpoint_and_a_window_that_fits(model, monkeypatch):
    monkeypatch.setenv("MEMCTL_API_BASE", model.url)
    monkeypatch.delenv("MEMCTL_CONTEXT_WINDOW")
    asked = open_model(None, "ollama/tiny")
    model.reply("fine", CUT_OFF)

    assert asked.ask_text("a", "b") == "fine"
    with pytest.raises(TooLong):
        asked.ask_text("a", "b")
    request = model.requests[0]
    assert (request.path, request.body["truncate"], request.body["think"]) == ("/api/chat", False, False)
    assert request.body["options"]["num_ctx"] == asked.window > asked.room + request.body["options"]["num_predict"]


def test_calls_are_logged_as_counts_with_no_text(model, tmp_path):
    workspace = capped(tmp_path)
    asked = open_model(workspace, "openai/gpt-4o-mini")
    model.reply("the reply")

    asked.ask_text("the instructions", "the question")

    [log] = tmp_path.glob(".memctl/spending/*")
    row = json.loads(log.read_text())
    assert set(row) == {"at", "model", "tokens_in", "tokens_out", "cost"}
    assert 0 < row["cost"] == pytest.approx(asked.price(row["tokens_in"], row["tokens_out"]))
    assert asked.spent == spent_today(workspace, date.today())
    assert asked.spent["tokens"] == row["tokens_in"] + row["tokens_out"]


def test_an_unknown_price_is_unknown_and_not_zero(model, tmp_path):
    asked = open_model(capped(tmp_path))
    model.reply("OK")

    asked.check()

    assert asked.price(1000, 1000) is asked.spent["cost"] is spent_today(capped(tmp_path), date.today())["cost"] is None


@pytest.mark.parametrize("period", ["run", "day"])
@pytest.mark.parametrize("measure", ["calls", "tokens", "cost"])
def test_a_cap_of_zero_allows_nothing(model, tmp_path, measure, period):
    with pytest.raises(CapReached, match=f"max_{measure}_per_{period}"):
        ask(capped(tmp_path, **{f"max_{measure}_per_{period}": 0}))
    assert not model.requests


def test_the_cost_cap_stops_a_run(model, tmp_path):
    asked = open_model(capped(tmp_path, max_cost_per_run=0.01), "openai/gpt-4o")
    model.answer = lambda system, user: "word " * 1000

    asked.check()
    with pytest.raises(CapReached):
        asked.check()


def test_threads_cannot_pass_a_cap_together(model, tmp_path):
    asked = open_model(capped(tmp_path, max_calls_per_run=5))
    model.answer = lambda system, user: "OK"

    def check(_):
        with suppress(CapReached):
            asked.check()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(20)))
    assert len(model.requests) == asked.spent["calls"] == 5


def test_the_day_cap_holds_across_runs_and_a_torn_log(model, tmp_path):
    workspace = capped(tmp_path, max_calls_per_day=2)
    model.answer = lambda system, user: "OK"
    ask(workspace)
    [log] = tmp_path.glob(".memctl/spending/*")
    log.write_text(log.read_text() + '{"at": "20')
    ask(workspace)

    with pytest.raises(CapReached, match="per_day"):
        ask(workspace)
    assert spent_today(workspace, date.today() + timedelta(days=1))["calls"] == 0


def test_a_cap_that_stops_a_retry_does_not_hide_the_outage(model, tmp_path):
    model.fail(500)
    with pytest.raises(Outage):
        ask(capped(tmp_path, max_calls_per_run=1))
    assert len(model.requests) == 1


def test_keys_come_from_a_file_that_only_the_user_can_read(model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    keys_path().parent.mkdir(parents=True)
    keys_path().write_bytes(b'\xef\xbb\xbf# mine\r\nexport OPENAI_API_KEY="from-the-$file"\r\n')
    keys_path().chmod(0o644)
    model.reply("OK")

    with pytest.raises(Outage) as failure:
        ask()
    assert "chmod 600" in failure.value.fix

    keys_path().chmod(0o600)
    ask()
    assert model.requests[0].headers["authorization"] == "Bearer from-the-$file"
    assert "OPENAI_API_KEY" not in os.environ


def test_a_local_server_needs_no_key(model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    model.reply("OK")
    assert ask() == "OK"


def test_windows_and_prices_are_known_without_importing_litellm():
    program = (
        "import sys; from memctl.llm import open_model; model = open_model(None, 'openai/gpt-4o');"
        "print(model.window, model.price(1, 1) > 0, {'litellm', 'pydantic', 'tiktoken'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert run.stdout == "128000 True set()\n"


def test_setting_up_a_model_replaces_the_other_kind_and_keeps_comments(model, monkeypatch):
    config_path().parent.mkdir(parents=True)
    config_path().write_text('# mine\nmodel_command = "llm"\n')

    set_up_model("openai/local", None)

    for name in model.environment:
        monkeypatch.delenv(name)
    config = load_user_config()
    assert (config.model, config.model_command, config.api_base) == ("openai/local", "", f"{model.url}/v1")
    assert config_path().read_text().startswith("# mine\n")
    assert KEY not in config_path().read_text()


@pytest.mark.parametrize("command", ["no-such-program -p", "llm 'unclosed", " "])
def test_a_command_that_cannot_run_is_not_set_up(command):
    with pytest.raises(MemctlError):
        set_up_model(None, command)
    assert not os.path.lexists(config_path())
