"""Coverage-guided fuzzing of the readers and the redaction. Needs atheris.

python benchmarks/fuzz_readers.py CORPUS_FOLDER -max_total_time=180

Any input must give a MemctlError, or records that the workspace would read back the same.
"""

import io
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["memctl"]):
    from memctl.base.errors import MemctlError
    from memctl.base.redaction import redact
    from memctl.formats.chat import Source
    from memctl.formats.registry import read_chats
    from memctl.ingest.clean import tidy
    from memctl.ingest.message_ids import message_ids
    from memctl.ingest.messages import as_messages
    from memctl.records.times import now
    from memctl.workspace import jsonl
    from memctl.workspace.layout import TRANSCRIPTS


def check(data: bytes) -> None:
    try:
        chats = list(read_chats(io.BufferedReader(io.BytesIO(data)), Source("stdin")))
    except MemctlError:
        return
    for chat in chats:
        chat.messages = tidy(chat.messages)
        messages = as_messages(chat, "t1", message_ids("t1", chat.messages), "fuzz", now())
        assert jsonl.parse(TRANSCRIPTS, jsonl.dump(messages).encode()) == (messages, [])
    once = redact(data.decode(errors="replace"))
    assert redact(once) == once


def seed(corpus: Path) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from chats import SAMPLES

    corpus.mkdir(parents=True, exist_ok=True)
    extras = {
        "secrets": "DB_PASSWORD=a1b2 https://u:p4ss@h <private>x</private> my password is hunter2, sk-ant-" + "a1" * 20,
        "dates": "[4 Mar 2026 11:05 pm GMT+1] User: a\nAssistant (13/02/2026 10:05 +05:30): b",
    }
    for name, sample in (SAMPLES | extras).items():
        (corpus / name).write_text(sample, encoding="utf-8")


if __name__ == "__main__":
    seed(Path(sys.argv[1]))
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
