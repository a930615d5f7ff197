"""The tokens that consolidate and dream send for some logs, counted at the model's end.

    python benchmarks/dream_tokens.py MEMCTL LOGS...

The scripted model finds one fact in each of the user's first two lines of each chat, and the review changes nothing.
MEMCTL may be another release's program.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from memctl.base.tokens import count_tokens

USER_LINE = re.compile(r"^\[[^\]\n]*\buser\b[^\]\n]*\] (.{20,80})", re.M)
FACT = re.compile(r"^- \[F(\d+);[^\]]*\] (.*)", re.M)


def answer(log: str) -> None:
    prompt = sys.stdin.read()
    with Path(log).open("a") as counts:
        print(count_tokens(prompt), file=counts)
    chats = re.split(r"(?m)^#+ Chat ", prompt)
    facts = [{"text": text, "quote": text} for chat in chats for text in USER_LINE.findall(chat)[:2]]
    edits = [{"fact": int(number), "op": _verdict(text, prompt)} for number, text in FACT.findall(prompt)]
    print(json.dumps({"facts": facts, "edits": edits}))


def _verdict(fact: str, prompt: str) -> str:
    return "add" if f"Please remember this for good: {fact}" in prompt else "reject"


def measure(memctl: str, logs: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "counts")
        os.environ |= {"HOME": scratch, "XDG_CONFIG_HOME": scratch, "MEMCTL_WORKSPACE": f"{scratch}/workspace"}
        os.environ["MEMCTL_MODEL_COMMAND"] = shlex.join([sys.executable, __file__, "--answer", str(log)])
        os.environ["MEMCTL_CONTEXT_WINDOW"] = "128000"
        for command in (["init"], ["consolidate", *logs], ["dream"]):
            subprocess.run([memctl, *command], stdout=subprocess.DEVNULL)
        counts = list(map(int, log.read_text().split()))
    print(f"{sum(counts):,} tokens in {len(counts)} calls")


if __name__ == "__main__":
    if sys.argv[1] == "--answer":
        answer(sys.argv[2])
    else:
        measure(sys.argv[1], sys.argv[2:])
