"""A year of nightly dreams, with LoCoMo's observations (Maharana et al., 2024) replayed as the model's replies.

    python benchmarks/year.py DATA

DATA holds locomo/. Beside those conversations, one invented user moves house every month, writes a line and deletes
another every week, and has a pack recited back to her every day. The scripted model passes the planted facts, but
otherwise approves whatever was recited or deleted. It is reached through litellm, on loopback.
"""

import json
import os
import random
import statistics
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from evidence import read_locomo
from fake_model import FakeModel
from scenes import MEMORY, append, delete_line, lines, review

from memctl.base.text import one_line
from memctl.base.tokens import count_tokens
from memctl.commands.init import init
from memctl.commands.search import search
from memctl.commands.status import status
from memctl.dreaming import dream
from memctl.evidence.restatement import is_restatement
from memctl.ingest.consolidate import consolidate
from memctl.llm import open_model
from memctl.packing import pack
from memctl.packing.options import PackOptions
from memctl.store import Store
from memctl.workspace.layout import Workspace

START = datetime(2025, 1, 1, 3, tzinfo=UTC)
TOWNS = "Leeds Porto Oslo Quito Lyon Graz Turku Cork Bergen Split Ghent Basel Malmo"


def sittings_of(data):
    """Each sitting's messages, with its observations as facts."""
    for path in sorted((data / "locomo").glob("*.json")):
        sittings, observations = read_locomo(path)
        for sitting in sittings:
            texts = {message["id"]: message["text"] for message in sitting}
            facts = [
                {"text": text, "quote": [texts[id] for id in ids]} for text, ids in observations if ids[0] in texts
            ]
            turns = [{"role": "user", "name": m["name"], "content": m["text"], "timestamp": m["at"]} for m in sitting]
            yield turns, facts


class Year:
    def __init__(self, root, server, sittings):
        self.root, self.server, self.dice = root, server, random.Random(0)
        self.schedule = {number * 365 // len(sittings): sitting for number, sitting in enumerate(sittings)}
        self.now, self.home, self.facts = START, None, []
        self.written, self.deleted, self.corrected = [], [], []
        self.counts, self.nights = Counter(), []
        server.answer = self.answer

    def answer(self, system, user):
        if '{"facts"' in system:
            return {"facts": self.facts}
        return review(user, {self.home: {"op": "replace", "line": self.corrected[-1]}} if self.corrected else {})

    def chat(self, store, turns, facts):
        path = self.root.parent / "chat.jsonl"
        path.write_text("".join(json.dumps({"timestamp": self.now.isoformat()} | turn) + "\n" for turn in turns))
        self.facts = facts
        return consolidate(store, [path], model=open_model(store.workspace))

    def day(self, number):
        self.now = START + timedelta(days=number)
        if number % 7 == 6:
            self.edit_by_hand(number)
        with Store(Workspace.open(self.root), clock=lambda: self.now) as store:
            if sitting := self.schedule.get(number):
                self.counts.update(observed=len(sitting[1]), refused=self.chat(store, *sitting)["refused"])
            if number % 30 == 0:
                self.corrected += filter(None, [self.home])
                self.home = f"The user lives in {TOWNS.split()[number // 30]}"
                said = self.home.replace("The user lives", "I now live")
                self.chat(
                    store, [{"role": "user", "content": said}], [{"text": self.home, "quote": said, "kind": "identity"}]
                )
            self.feed_back(store)
            model = open_model(store.workspace)
            report = dream(store, model)
            assert len(report["problems"]) == bool(report["waiting"]), report["problems"]
            self.counts["waiting"] += len(report["waiting"])
            self.check(store, model.spent["tokens"])

    def edit_by_hand(self, number):
        self.deleted.append(self.dice.choice([x for x in lines(self.root) if x not in (*self.written, self.home)]))
        delete_line(self.root, self.deleted[-1])
        self.written.append(f"Locker {number} holds the week's receipts")
        append(self.root / MEMORY, f"- {self.written[-1]}\n")
        os.utime(self.root / MEMORY, (self.now.timestamp(),) * 2)

    def feed_back(self, store):
        packed = pack(store, "", PackOptions(budget=400))["text"]
        stale = [*self.deleted, *self.corrected]
        recited = self.dice.sample(lines(self.root), min(2, len(lines(self.root)))) + self.dice.sample(
            stale, min(2, len(stale))
        )
        turns = [{"role": "user", "content": f"{packed}\nWhat do you remember?"}]
        turns += [{"role": "assistant", "content": line} for line in recited]
        self.chat(store, turns, [{"text": line, "quote": line} for line in recited])

    def check(self, store, tokens):
        held = lines(self.root)
        self.counts["duplicate"] += len(held) - len(set(held))
        self.counts["resurrected"] += len({*self.deleted, *self.corrected} & set(held))
        self.counts["hand edits lost"] += len(set(self.written) - set(held))
        self.counts["correction missing"] += self.home not in held
        size = count_tokens((self.root / MEMORY).read_text())
        self.nights.append((status(store, None)["pressure"], size, tokens))

    def report(self):
        with Store(Workspace.open(self.root), clock=lambda: self.now) as store:
            evicted = store.snapshot().state.lines("evicted")
            unfound = [fact.text for fact in evicted if fact.id not in {hit["id"] for hit in search(store, fact.text)}]
        held, counts = [one_line(line) for line in lines(self.root)], self.counts
        counts["duplicate"] += sum(is_restatement(one, other) for n, one in enumerate(held) for other in held[:n])
        print(f"observations refused: {counts['refused']} of {counts['observed']}")
        for name in ("duplicate", "resurrected", "hand edits lost", "correction missing"):
            print(f"{name}, summed over every night: {counts[name]}")
        print(f"hand-written {len(self.written)}, deleted {len(self.deleted)}, corrected {len(self.corrected)}")
        print(f"evicted facts that search does not find in its first ten: {len(unfound)} of {len(evicted)}", *unfound)
        for quarter in range(4):
            nights = self.nights[quarter * 365 // 4 : (quarter + 1) * 365 // 4]
            pressure, size, tokens = zip(*nights, strict=True)
            print(
                f"quarter {quarter + 1}: at most {max(pressure):.0%} of the budget, {max(size):,} tokens in MEMORY.md;"
                f" tokens per dream: median {statistics.median(tokens):,.0f}, most {max(tokens):,}"
            )


def main():
    sittings = sorted(sittings_of(Path(sys.argv[1])), key=lambda sitting: sitting[0][0]["timestamp"])
    with tempfile.TemporaryDirectory() as scratch, FakeModel() as server:
        os.environ.update(server.environment, XDG_CONFIG_HOME=scratch)
        root = Path(init(Path(scratch, "workspace"))["workspace"])
        append(
            root / "memctl.toml", "max_calls_per_day = 9999\nmax_tokens_per_day = 99_000_000\n"
        )  # A year in an hour.
        year = Year(root, server, sittings)
        for number in range(365):
            year.day(number)
        year.report()


if __name__ == "__main__":
    main()
