"""Speed and memory of importing, on generated input.

python benchmarks/importing.py read             CPU time a message for reading, cleaning, redaction and ids
python benchmarks/importing.py bulk             messages a second for the whole of consolidate --no-llm
python benchmarks/importing.py export --mb 1000 peak memory for a ChatGPT export
python benchmarks/importing.py rerun            a run over 5,000 unchanged logs, against memctl status
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from uuid import UUID

from memctl.formats.chat import Source
from memctl.formats.registry import read_chats
from memctl.ingest.clean import tidy
from memctl.ingest.message_ids import message_ids
from memctl.ingest.messages import as_messages
from memctl.records.times import now

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("etaoinshrdlucmfwypk", k=RANDOM.randint(2, 9))) for _ in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
START = 1_700_000_000
TURNS = 20


def prose(sentences: int) -> str:
    return " ".join(
        " ".join(RANDOM.choices(WORDS, cum_weights=ZIPF, k=12)).capitalize() + "." for _ in range(sentences)
    )


def new_uuid() -> str:
    return str(UUID(int=RANDOM.getrandbits(128)))


def turns(chat: int, reply_sentences: int) -> Iterator[tuple[str, str, int]]:
    for turn in range(TURNS):
        role, sentences = ("assistant", reply_sentences) if turn % 2 else ("user", 2)
        yield role, prose(sentences), START + chat * 3600 + turn * 30


def write_logs(folder: Path, files: int) -> Path:
    folder.mkdir()
    for chat in range(files):
        lines = (
            json.dumps({"role": role, "content": text, "timestamp": at}) + "\n" for role, text, at in turns(chat, 4)
        )
        (folder / f"{chat:05}.jsonl").write_text("".join(lines), encoding="utf-8")
    return folder


def conversation(chat: int) -> dict[str, object]:
    mapping, parent = {}, None
    for role, text, at in turns(chat, 25):
        key = new_uuid()
        message = {"id": key, "author": {"role": role, "metadata": {}}, "create_time": at, "recipient": "all"}
        message["content"] = {"content_type": "text", "parts": [text]}
        message["metadata"] = {"request_id": new_uuid(), "citations": [], "finish_details": {"type": "stop"}}
        mapping[key], parent = {"id": key, "parent": parent, "message": message}, key
    return {"title": prose(1), "conversation_id": new_uuid(), "current_node": parent, "mapping": mapping}


def write_export(path: Path, megabytes: int) -> Path:
    with path.open("wb") as file:
        chat = 0
        while file.tell() < megabytes * 10**6:
            file.write((b"," if chat else b"[") + json.dumps(conversation(chat)).encode())
            chat += 1
        file.write(b"]")
    return path


def memctl(scratch: Path, *args: object) -> tuple[str, float, float]:
    """Its output, its CPU seconds with those of git, and the peak megabytes of the largest of those processes."""
    command = [sys.executable, "-m", "memctl", "-w", str(scratch / "workspace"), *map(str, args)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MEMCTL_", "XDG_"))}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment | {"HOME": str(scratch)})
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"memctl {args[0]} failed")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def consolidate(scratch: Path, path: Path) -> None:
    memctl(scratch, "init")
    output, seconds, peak = memctl(scratch, "consolidate", "--no-llm", "--json", path)
    count = json.loads(output)["messages"]
    print(f"{count:,} messages in {seconds:.1f} CPU s: {count / seconds:,.0f} a second, peak {peak:.0f} MB")


def read(scratch: Path, options: argparse.Namespace) -> None:
    logs = write_logs(scratch / "logs", options.files)
    started, count, characters = time.process_time(), 0, 0
    for path in logs.iterdir():
        with path.open("rb") as data:
            for chat in read_chats(data, Source(path.name, path)):
                chat.messages = tidy(chat.messages)
                count += len(as_messages(chat, path.name, message_ids(path.name, chat.messages), path.name, now()))
                characters += sum(len(turn.text) for turn in chat.messages)
    each = (time.process_time() - started) / count * 1e6
    print(f"{each:.0f} microseconds a message, for {count:,} messages of {characters / count:.0f} characters")


def bulk(scratch: Path, options: argparse.Namespace) -> None:
    consolidate(scratch, write_logs(scratch / "logs", options.files))


def export(scratch: Path, options: argparse.Namespace) -> None:
    consolidate(scratch, write_export(scratch / "conversations.json", options.mb))


def rerun(scratch: Path, options: argparse.Namespace) -> None:
    bulk(scratch, options)
    runs = [(memctl(scratch, "consolidate", scratch / "logs")[1], memctl(scratch, "status")[1]) for _ in range(7)]
    again, status = map(statistics.median, zip(*runs, strict=True))
    print(f"{options.files:,} unchanged logs: {again:.2f} CPU s; status: {status:.2f}; ratio {again / status:.2f}")


def main() -> None:
    measures = {measure.__name__: measure for measure in (read, bulk, export, rerun)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--files", type=int, default=5000, help=f"logs of {TURNS} messages")
    parser.add_argument("--mb", type=int, default=100, help="size of the export")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[options.measure](Path(scratch), options)


if __name__ == "__main__":
    main()
