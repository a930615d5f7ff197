"""What survives compression, beside two simpler ways; and how its time grows.

    python benchmarks/compress.py survival DATA/transcripts
    python benchmarks/compress.py speed

Survival turns each coding agent's log that has tool calls into OpenAI messages, and gives every method the same share
of the tokens. A refusal scores nothing. Speed compares the CPU time of whole processes, with no model.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path
from unittest.mock import patch

from memctl import compress
from memctl.base.errors import MemctlError
from memctl.formats.chat import Source
from memctl.formats.noise import without_injected
from memctl.formats.registry import read_chats

AGENTS = ("claude-code", "codex", "gemini", "opencode", "pi")
SMALLEST = 300
# Written apart from the product's own patterns.
PATH = re.compile(r"(?:[\w.~-]*/)*[\w-]+\.(?:py|rs|js|ts|md|txt|json|jsonl|toml|ya?ml|sh|go|lock|log)\b")
IDENTIFIER = re.compile(r"\b(?:[A-Za-z]\w*_\w+|[a-z]+[A-Z]\w*|[A-Z][a-z]+[A-Z]\w*)\b")
COUNT_ONLY = """import json, sys
from memctl.base.tokens import count_tokens
print(sum(count_tokens(message["content"] or "") for message in json.load(open(sys.argv[1]))))"""


def exchange(id, name, arguments, output):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": output},
    ]


def read_log(path):
    # Importing keeps only the start of a tool's output; a live conversation has all of it.
    with path.open("rb") as data, patch("memctl.formats.content._TOOL_TEXT_READ", sys.maxsize):
        turns = [turn for chat in read_chats(data, Source(path.name, path)) for turn in chat.messages]
    outputs = {turn.call: turn.text for turn in turns if turn.role == "tool" and not turn.name}
    messages = []
    for turn in turns:
        if turn.role != "tool" and (text := without_injected(turn.text).strip()):
            messages.append({"role": turn.role, "content": text})
        elif turn.role == "tool" and turn.name:
            arguments = turn.text[len(turn.name) + 1 : -1]
            messages += exchange(f"call{len(messages)}", turn.name, arguments, outputs.get(turn.call, ""))
    return messages


def size(messages):
    return compress(messages, sys.maxsize, save=False, no_llm=True)["tokens_before"]


def text_of(messages):
    calls = (call["function"]["arguments"] for message in messages for call in message.get("tool_calls") or [])
    texts = [message["content"] or "" for message in messages] + [call.replace("\\n", " ") for call in calls]
    return " ".join(" ".join(texts).replace("**", "").split())


def things_in(messages):
    asked = "\n".join(message["content"] for message in messages if message["role"] == "user")
    lines = (re.sub(r"^\s*(?:[-*]|\d+\.) ", "", line) for line in re.split(r"\n|(?<=[a-z][.!?]) ", asked))
    return {
        "paths": set(PATH.findall(text_of(messages))),
        "identifiers": set(IDENTIFIER.findall(text_of(messages))),
        "instructions": {" ".join(line.replace("**", "").split()) for line in lines if len(line.strip()) >= 20},
    }


def ours(messages, share):
    try:
        return compress(messages, ratio=share, save=False, no_llm=True)["messages"]
    except MemctlError:
        return []


def tail(messages, share):
    budget = size(messages) * share
    return next(messages[start:] for start in range(len(messages) + 1) if size(messages[start:]) <= budget)


def trim_messages(messages, share):
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    import litellm

    budget = int(litellm.token_counter("gpt-4", messages=messages) * share)
    return litellm.utils.trim_messages(messages, "gpt-4", max_tokens=budget)


def survival(folder):
    logs = {path: read_log(path) for agent in AGENTS for path in sorted((folder / agent).iterdir())}
    logs = {path: messages for path, messages in logs.items() if size(messages) >= SMALLEST}
    for path, messages in logs.items():
        print(f"{path.parent.name}/{path.name}: {len(messages)} messages, {size(messages):,} tokens")
    print("As they end:")
    compare(logs.values())
    print("As they end, those whose latest turn fits in a quarter:")
    compare([messages for messages in logs.values() if ours(messages, 0.25)])
    print("After one more message from the user:")
    compare([[*messages, {"role": "user", "content": "Carry on."}] for messages in logs.values()])


def compare(logs):
    for share, method in product((0.5, 0.25), (ours, tail, trim_messages)):
        found, total = Counter(), Counter()
        for messages in logs:
            left = method(messages, share)
            found.update(tokens=size(left), empty=not left)
            total.update(tokens=size(messages))
            for kind, things in things_in(messages).items():
                found[kind] += sum(thing in text_of(left) for thing in things)
                total[kind] += len(things)
        shares = ", ".join(f"{found[kind] / total[kind]:.0%} of {total[kind]:,} {kind}" for kind in total)
        print(f"  {share:<5}{method.__name__:<14}{shares}; nothing left of {found['empty']} logs")


def agent_run(tokens):
    """An agent that reads this Python's own library, with a new request every ten files."""
    draw, messages = random.Random(0), [{"role": "system", "content": "You are a coding agent."}]
    sources = {path: path.read_text(encoding="utf-8") for path in sorted(Path(os.__file__).parent.glob("*.py"))}
    used = 0
    while used < tokens:
        path, number = draw.choice(list(sources)), len(messages)
        start = draw.randrange(max(1, len(sources[path]) - 3000))
        step = [{"role": "user", "content": f"Review {path.name} next, and keep change {number} small."}]
        step *= draw.random() < 0.1 or number == 1
        step += exchange(f"call{number}", "read", json.dumps({"path": str(path)}), sources[path][start : start + 3000])
        step.append({"role": "assistant", "content": f"I found nothing to fix in {path.name} after byte {start}."})
        messages, used = messages + step, used + size(step)
    return messages


def cpu_seconds(*command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def speed(scratch):
    best = {}
    for tokens in (200_000, 2_000_000):
        file = scratch / f"{tokens}.json"
        file.write_text(json.dumps(agent_run(tokens)), encoding="utf-8")
        for attempt in range(3):
            memctl = ("-m", "memctl", "-w", scratch / f"{tokens}-{attempt}")
            cpu_seconds(*memctl, "init")
            command = (*memctl, "compress", file, "--budget", tokens // 2, "--no-llm")
            runs = {"count": ("-c", COUNT_ONLY, file), "filter": (*command, "--no-save"), "save": command}
            for name, run in runs.items():
                best[name, tokens] = min(best.get((name, tokens), float("inf")), cpu_seconds(*run))
    print(f"counting 200,000 tokens: {best['count', 200_000]:.2f} s")
    for name in ("filter", "save"):
        small, large = best[name, 200_000], best[name, 2_000_000]
        print(f"{name}: {small / best['count', 200_000]:.1f}× counting; ten times the input takes {large / small:.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("survival").add_argument("transcripts", type=Path)
    commands.add_parser("speed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        survival(options.transcripts) if options.command == "survival" else speed(Path(scratch))


if __name__ == "__main__":
    main()
