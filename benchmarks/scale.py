"""Speed, memory and recall with one LoCoMo conversation hidden among 10,000 and among 1,000,000 messages.

    python benchmarks/scale.py DATA_FOLDER SCRATCH_FOLDER

The other messages are sentences of the other LoCoMo conversations, drawn at random and given to invented speakers.
Workspaces that are already in the scratch folder are used again.
"""

import argparse
import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from harness import Data, memctl

from memctl.packing import pack
from memctl.packing.options import PackOptions
from memctl.ranking import candidates
from memctl.store import Store

HIDDEN, CHAT_LENGTH, BUDGET = "locomo/43", 25, 2000
SPEAKERS = [
    f"{first}{last}" for first in ("Al", "Bor", "Cal", "Dor", "El", "Fen") for last in ("ia", "win", "ko", "ric")
]
PLAIN_BM25 = """import sqlite3, sys, typer
def main(path: str, query: str) -> None:
    rows = sqlite3.connect(path).execute("select body from t where t match ? order by rank limit 300", (query,))
    print(rows.fetchall())
typer.run(main)"""
# A child's peak memory starts at its parent's, so each command is started by a small process of its own.
METER = """import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(bool(status))"""


class Run(NamedTuple):
    seconds: float
    megabytes: float


def run(*command: object) -> Run:
    return Run(*map(float, subprocess.check_output([sys.executable, "-S", "-c", METER, *map(str, command)]).split()))


def chats(data: Data, count: int, seed: int):
    others = [talk for name, talk in data.conversations.items() if name.startswith("locomo") and name != HIDDEN]
    messages = [message for talk in others for session in talk.sessions for message in session]
    names = re.compile("|".join({message["name"] for message in messages}))
    sentences = [part for message in messages for part in re.split(r"(?<=[.!?]) ", message["content"])]
    chance = random.Random(seed)
    sentences = [names.sub(lambda _: chance.choice(SPEAKERS), sentence) for sentence in sentences]
    for _ in range(count // CHAT_LENGTH):
        start, pair = datetime(2022, 1, 1) + timedelta(minutes=chance.randrange(1_500_000)), chance.sample(SPEAKERS, 2)
        yield [
            {
                "role": "user",
                "name": pair[n % 2],
                "content": " ".join(chance.choices(sentences, k=chance.randint(2, 4))),
                "timestamp": (start + timedelta(seconds=20 * n)).isoformat(),
            }
            for n in range(CHAT_LENGTH)
        ]


def build(data: Data, folder: Path, count: int) -> None:
    memctl(folder / "workspace", "init")
    hidden = data.conversations[HIDDEN]
    memctl(folder / "workspace", "consolidate", "--no-llm", *data.tool.export(hidden, folder / "hidden"))
    with (folder / "chats.jsonl").open("w") as file, closing(sqlite3.connect(folder / "plain.db")) as plain, plain:
        plain.execute("create virtual table t using fts5(body, tokenize='porter unicode61')")
        plain.executemany("insert into t values (?)", [(line,) for line in data.tool.dated_lines(hidden)])
        for chat in chats(data, count, seed=count):
            file.write(json.dumps({"messages": chat}) + "\n")
            plain.executemany("insert into t values (?)", [(f"{one['name']}: {one['content']}",) for one in chat])
    bulk = run("memctl", "-w", folder / "workspace", "consolidate", "--no-llm", folder / "chats.jsonl")
    size = (folder / "workspace/.memctl/index.sqlite").stat().st_size / 2**20
    print(f"{count:,}: {count / bulk.seconds:,.0f} messages a second in {bulk.megabytes:.0f} MB; index {size:.0f} MB")


def time_packs(data: Data, folders: list[Path]) -> None:
    runs: dict[str, list[Run]] = {}
    for question in data.conversations[HIDDEN].questions[::3]:
        any_word = " OR ".join(f'"{word}"' for word in data.tool.words(question.text))
        commands = {"empty Typer command": (sys.executable, data.folder / "tools" / "hello.py", "x")}
        for folder in folders[1:]:
            commands[f"pack, {folder.name}"] = ("memctl", "-w", folder / "workspace", "pack", question.text)
            commands[f"plain BM25, {folder.name}"] = (sys.executable, "-c", PLAIN_BM25, folder / "plain.db", any_word)
        for label, command in commands.items():
            runs.setdefault(label, []).append(run(*command))
    report(runs)


def time_writes(data: Data, folders: list[Path]) -> None:
    runs: dict[str, list[Run]] = {}
    for chat in chats(data, 5 * CHAT_LENGTH, seed=time.time_ns()):
        for folder in folders:
            (folder / "new.json").write_text(json.dumps(chat))
            writes = {
                "remember": [f"Locker {os.urandom(3).hex()} is free"],
                "consolidate": ["--no-llm", folder / "new.json"],
            }
            for job, args in writes.items():
                runs.setdefault(f"{job}, {folder.name}", []).append(
                    run("memctl", "-w", folder / "workspace", job, *args)
                )
    report(runs)


def report(runs: dict[str, list[Run]]) -> None:
    for label, found in runs.items():
        times = [1000 * one.seconds for one in found]
        median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"{label:24} median {median:5.0f} ms  p95 {p95:5.0f} ms  {max(one.megabytes for one in found):4.0f} MB")


def recall(data: Data, folder: Path) -> float:
    with Store.open(folder / "workspace", dry_run=True) as store:
        questions = data.conversations[HIDDEN].questions
        return statistics.fmean(
            data.score(one, pack(store, one.text, PackOptions(BUDGET))["text"]) for one in questions
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument(
        "--parts", nargs="*", choices=["packs", "recall", "writes"], default=["packs", "recall", "writes"]
    )
    args = parser.parse_args()
    data, folders = Data(args.data), [args.scratch / str(size) for size in (0, *args.sizes)]
    memctl(folders[0] / "workspace", "init")
    for folder in folders:
        if not folder.exists():
            build(data, folder, int(folder.name))
    if "packs" in args.parts:
        time_packs(data, folders)
    for folder in folders[1:] * ("recall" in args.parts):
        with patch.object(candidates, "READ_WHOLE", sys.maxsize):
            unpruned = recall(data, folder)
        print(f"recall among {folder.name}: {recall(data, folder):.3f}; with every posting read {unpruned:.3f}")
    if "writes" in args.parts:
        time_writes(data, folders)


if __name__ == "__main__":
    main()
