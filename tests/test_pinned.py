"""Exact packs and scores on a small set of chats, so that no change to ranking or packing goes unseen.

After a change that is meant, run with --repin, and read the diff of tests/pinned. That does not excuse a change
from finding the known answers.
"""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from agent_log import AgentLog

from memctl import Memory

PINNED = Path(__file__).parent / "pinned"
QUERIES = [
    "why does the kiln trip the breaker?",
    "How old are the heating elements?",
    "What did you suggest for the pinholes?",
    "What is my favourite glaze?",
    "When did Jonas buy the van?",
    "What did Mara tell Jonas about the market?",
    "How many hives does Ines keep?",
    "Where is the spring market?",
    "What did I order in January 2026?",
    "the van, on 18 February 2026",
    "bisque schedule",
    "glaze firing temperature in Celsius",
    "loadBookings booking/calendar.py",
    "the kiln room key is in the blue tin",
    "Aveiro deliveries were late twice in December",
]
WORK_QUERIES = [
    "sqlite3.OperationalError: database is locked",
    "why do we price firings by shelf?",
    "how do I deploy to staging?",
    "send members a notice when an offer expires",
    "booking/waitlist.py",
    "what is left to do on the waiting list?",
    "continue where we left off with the calendar",
    "what did we commit on 16 February 2026?",
    "offer_slot send_text",
    "price_for",
]
# Each question, and words of its answer. Most answers have fewer of the question's words than some other passage.
ANSWERS = {
    "How old are the heating elements?": "About five years",
    "How many stalls will the market have?": "Twelve",
    "Does Ines keep bees?": "six hives",
    "When did Jonas buy the van?": "I bought a van last week",
    "What did I order in January 2026?": "from Fennick",
    "why did loadBookings time out?": "fetched each class",
}
WORK_ANSWERS = {
    "sqlite3.OperationalError: database is locked": "WAL mode",
    "why do we price firings by shelf?": "would need a scale",
    "how do I deploy to staging?": "scripts/deploy staging",
    "send members a notice when an offer expires": "Use email",
    "how do I run the migrations?": "uv run manage migrate",
    "why were the slots an hour late?": "printed UTC",
}
# With a day of its own, since recent work ranks higher.
WORK_SCOPE = ["--project", "kiln", "--as-of", "2026-02-25"]
LIST_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from memctl.__main__ import main
main()
"""
HEAVY = {"filelock", "git", "litellm", "markdown_it", "msgspec", "numpy", "tiktoken", "yaml"}


@pytest.fixture
def pinned(request):
    def compare(name, text):
        if request.config.getoption("--repin"):
            (PINNED / name).write_text(text, encoding="utf-8")
        assert text == (PINNED / name).read_text(encoding="utf-8")

    return compare


@pytest.fixture
def chats(memctl, workspace, tmp_path):
    for chat in (PINNED / "chats.txt").read_text(encoding="utf-8").split("\n\n"):
        heading, *said = chat.strip().replace("\n    ", "\0").split("\n")
        _, day, *people = heading.split()
        messages = []
        for minute, (speaker, _, text) in enumerate(line.partition(": ") for line in said):
            who = {"role": "user", "name": speaker} if speaker in people else {"role": speaker}
            messages.append(who | {"content": text.replace("\0", "\n"), "timestamp": f"{day}T12:{minute:02}:00"})
        (tmp_path / f"{day}.json").write_text(json.dumps(messages))
    row = {"cursor": 1, "timestamp": "2026-01-05 09:00", "content": "Aveiro deliveries were late twice in December."}
    (workspace / "memory/history.jsonl").write_text(json.dumps(row) + "\n")
    assert memctl("consolidate", "--no-llm", *sorted(tmp_path.glob("*.json"))).code == 0
    assert memctl("dream", "--no-llm").code == 0


@pytest.fixture
def work(memctl, tmp_path):
    for chat in (PINNED / "work.txt").read_text(encoding="utf-8").split("\n\n"):
        heading, *steps = chat.strip().replace("\n    ", "\0").split("\n")
        _, day, branch = heading.split()
        log = AgentLog(tmp_path, branch=branch, day=date.fromisoformat(day), session=day)
        for verb, _, text in (step.replace("\0", "\n").partition(" ") for step in steps):
            if verb in ("run", "fail"):
                log.run(*text.split("\n", 1), failed=verb == "fail")
            elif verb == "plan":
                log.plan([], text.split(" | "))
            else:
                getattr(log, verb)(text)
    assert memctl("consolidate", "--no-llm", *sorted(tmp_path.glob("*.jsonl"))).code == 0
    assert memctl("dream", "--no-llm").code == 0


def packs(memctl, requests):
    return "".join(f"$ pack {args}\n{memctl('pack', *args).out}\n" for args in requests)


def scores(memctl, queries, *scope):
    def hits(query):
        found = memctl("search", query, *scope, "--limit", "6", "--json").json
        return "".join(f"{hit['score']:7.2f}  {hit['text'][:60]!r}\n" for hit in found)

    return "".join(f"{query}\n{hits(query)}" for query in queries)


def test_packs_keep_their_bytes(memctl, chats, pinned):
    requests = [[], *([query, "--budget", "200"] for query in QUERIES)]
    requests += [[QUERIES[0], "--budget", "300", "--format", layout] for layout in ("vm", "json")]
    pinned("packs.txt", packs(memctl, requests))


def test_search_keeps_its_scores(memctl, chats, pinned):
    pinned("scores.txt", scores(memctl, QUERIES))


def test_packs_of_work_keep_their_bytes(memctl, work, pinned):
    requests = [[], *([query, "--budget", "150"] for query in WORK_QUERIES)]
    pinned("work-packs.txt", packs(memctl, [[*WORK_SCOPE, *args] for args in requests]))


def test_work_keeps_its_scores(memctl, work, pinned):
    """`pack` has weights of its own, and `--explain` shows the scores that they give."""
    explained = (memctl("pack", query, *WORK_SCOPE, "--explain").err.splitlines(True) for query in WORK_QUERIES)
    best = "".join(line for lines in explained for line in lines[:9])
    pinned("work-scores.txt", scores(memctl, WORK_QUERIES, *WORK_SCOPE) + best)


def unanswered(answers, **scope):
    """List the questions whose answer is missing from a pack with room for a few lines."""
    with Memory.open() as memory:
        return [asked for asked, answer in answers.items() if answer not in memory.pack(asked, 130, **scope)]


def test_the_answers_in_chats_fit_a_small_pack(chats):
    assert unanswered(ANSWERS) == []


def test_the_answers_in_work_fit_a_small_pack(work):
    assert unanswered(WORK_ANSWERS, project="kiln", as_of="2026-02-25") == []


@pytest.mark.parametrize("command", ["hook", "pack"])
def test_the_commands_that_run_before_a_prompt_load_little(memctl, chats, pinned, command):
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": QUERIES[0]})
    args = [sys.executable, "-c", LIST_MODULES, command, *(QUERIES[:1] if command == "pack" else [])]
    done = subprocess.run(args, input=event, capture_output=True, text=True)
    assert "breaker" in done.stdout
    loaded = set(done.stderr.split())
    assert loaded & (HEAVY | {"pydantic", "rich", "typer"} if command == "hook" else HEAVY) == set()
    pinned(f"{command}-modules.txt", "".join(f"{name}\n" for name in sorted(loaded) if name.startswith("memctl")))
