"""What the pack benchmarks share: the data sets, read by their scoring tool, and workspaces of them."""

import csv
import importlib.util
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

from memctl.store import Store

# The weights are fitted to these. The other conversations are only ever scored.
TUNING = {"locomo/26", "locomo/41", "locomo/47", "beam/1", "beam/4", "beam/7", "beam/10", "transcripts"}
ASSISTANT = "assistant"
# The sample transcripts alone are too short to hide an answer in.
_PADDING = "beam/1"


class Data:
    """A folder with data/locomo, data/beam, data/transcripts and tools/recall.py."""

    def __init__(self, folder: Path) -> None:
        spec = importlib.util.spec_from_file_location("recall", folder / "tools" / "recall.py")
        self.folder, self.tool = folder, importlib.util.module_from_spec(spec)
        sys.modules["recall"] = self.tool
        spec.loader.exec_module(self.tool)
        self.conversations = {
            f"{name}/{conversation.name}": conversation
            for name in ("locomo", "beam")
            for conversation in self.tool.conversations(folder / "data" / name)
        }
        self.conversations["transcripts"] = self.tool.Conversation("", self.conversations[_PADDING].sessions, [])
        with Path(__file__).with_name("assistant_questions.tsv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                question = self.tool.Question(row["question"], ASSISTANT, [int(row["words"]), row["crc32"]])
                self.conversations[row["conversation"]].questions.append(question)

    def score(self, question, text: str) -> float:
        """An assistant's answer is a run of words, known by its checksum, so that none of the data is copied here."""
        if question.kind != ASSISTANT:
            return self.tool.coverage(question.evidence, text)
        words, (length, checksum) = self.tool.words(text), question.evidence
        runs = (" ".join(words[start : start + length]) for start in range(len(words)))
        return float(any(f"{crc32(run.encode()):08x}" == checksum for run in runs))

    @contextmanager
    def store(self, name: str) -> Iterator[Store]:
        with TemporaryDirectory() as scratch:
            chats = self.tool.export(self.conversations[name], Path(scratch, "chats"))
            samples = sorted((self.folder / "data" / "transcripts").glob("*/*")) if name == "transcripts" else []
            memctl(Path(scratch, "workspace"), "init")
            memctl(Path(scratch, "workspace"), "consolidate", "--no-llm", *chats, *samples)
            with Store.open(Path(scratch, "workspace"), dry_run=True) as store:
                yield store


def measure_of(name: str, question) -> str:
    return ASSISTANT if question.kind == ASSISTANT else name.split("/")[0]


def memctl(workspace: Path, *args: object) -> None:
    subprocess.run(["memctl", "-w", workspace, *map(str, args)], check=True, stdout=subprocess.DEVNULL)
