"""How often code's doubts are wrong, and what the rules keep with no model.

    python benchmarks/evidence.py DATA [--show]

DATA holds locomo/ (Maharana et al., 2024) and beam/ (Tavakoli et al., 2025). Each LoCoMo observation is a model's
paraphrase of a message that it cites. It is checked against that message, and against messages of other days.
"""

import argparse
import json
import random
import re
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from memctl.base.text import one_line
from memctl.dreaming.statements import explicit_claims
from memctl.evidence.chat_words import ChatWords
from memctl.evidence.doubts import SourceText
from memctl.evidence.quotes import find_quotes, spoken
from memctl.evidence.summaries import checked_summary
from memctl.ingest.summarize import extractive_summary
from memctl.language.words import sentences
from memctl.llm import BadReply

WRONG_DRAWS = 5


def read_locomo(path):
    """The sittings of one conversation, and its observations with the ids that they cite."""
    raw = json.loads(path.read_text(encoding="utf-8"))
    sittings, observations = [], []
    for key in (key for key in raw if re.fullmatch(r"session_\d+", key)):
        at = datetime.strptime(raw[f"{key}_date_time"], "%I:%M %p on %d %B, %Y").isoformat() + "+00:00"
        sittings.append([locomo_message(turn, at) for turn in raw[key]])
        for group in raw[f"{key}_observation"].values():
            observations += [(text, re.findall(r"D\d+:\d+", str(cited))) for text, cited in group]
    return sittings, observations


def locomo_message(turn, at):
    media = [{"kind": "image", "caption": turn["blip_caption"]}] if turn.get("blip_caption") else []
    return {
        "id": turn["dia_id"],
        "at": at,
        "role": "user",
        "name": turn["speaker"],
        "text": turn["text"],
        "media": media,
    }


def read_beam(path):
    turns = [turn for batch in json.loads(path.read_text(encoding="utf-8")) for pair in batch["turns"] for turn in pair]
    common = {"at": "2024-01-01T09:00:00+00:00", "undated": True}
    return [
        {"id": str(turn["id"]), "role": turn["role"], "text": re.sub(r"\s*->->.*$", "", turn["content"]), **common}
        for turn in turns
    ]


def verdict(text, cited, sitting):
    evidence = find_quotes([message["text"] for message in cited], sitting, text)
    return ChatWords(sitting).doubt(text, evidence, SourceText("")) if evidence else "its quote was not found"


def check_pairs(path, show):
    sittings, observations = read_locomo(path)
    places = {message["id"]: (message, sitting) for sitting in sittings for message in sitting}
    draw, counts = random.Random(0), Counter()
    for text, ids in observations:
        cited = [places[one][0] for one in ids]
        reason = verdict(text, cited, places[ids[0]][1])
        counts.update(true=1, refused=bool(reason), wrong=WRONG_DRAWS)
        if reason and show:
            print(f"  {reason}\n    {text}\n    < {cited[0]['name']}: {cited[0]['text']}")
        others = [id for id, (_, sitting) in places.items() if sitting is not places[ids[0]][1]]
        for other in draw.sample(others, WRONG_DRAWS):
            counts["accepted"] += not verdict(text, [places[other][0]], places[other][1])
    return counts


def check_summaries(path):
    """Each sitting's summary is a model's. Its first sentence only gives the date."""
    raw, sittings = json.loads(path.read_text(encoding="utf-8")), read_locomo(path)[0]
    summaries = [sentences(raw[f"{key}_summary"])[1:] for key in raw if re.fullmatch(r"session_\d+", key)]
    counts = Counter()
    for number, sitting in enumerate(sittings):
        source = "".join(f"- {message['name']}: {one_line(spoken(message))}\n" for message in sitting)
        for kind, texts in (("true", summaries[number]), ("another sitting's", summaries[number - 1])):
            counts[kind, "all"] += len(texts)
            with suppress(BadReply):
                counts[kind, "kept"] += len(checked_summary("\n".join(texts), source).splitlines())
    return counts


def print_rates(name, counts):
    refused, true, accepted, wrong = (counts[key] for key in ("refused", "true", "accepted", "wrong"))
    print(
        f"{name}: {refused} of {true} true pairs doubted ({refused / true:.1%}),"
        f" {accepted} of {wrong} wrong pairs not doubted ({accepted / wrong:.1%})"
    )


def print_statements(name, messages, show):
    lines = list(dict.fromkeys(claim["text"] for message in messages for claim in explicit_claims(message)))
    print(f"{name}: {len(lines)} lines kept with no model from {len(messages)} messages")
    if show:
        print("".join(f"  - {line}\n" for line in lines), end="")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true", help="print each true pair doubted and each line kept")
    options = parser.parse_args()
    total, chunks = Counter(), []
    for path in sorted(options.data.glob("locomo/*.json")):
        counts = check_pairs(path, options.show)
        print_rates(f"locomo/{path.stem}", counts)
        total += counts
        sittings = read_locomo(path)[0]
        print_statements(f"locomo/{path.stem}", [message for sitting in sittings for message in sitting], options.show)
        chunks += sittings
    print_rates("locomo", total)
    kept = sum(map(check_summaries, sorted(options.data.glob("locomo/*.json"))), Counter())
    for kind in dict.fromkeys(kind for kind, _ in kept):
        print(f"summary sentences, {kind}: {kept[kind, 'kept'] / kept[kind, 'all']:.0%} of {kept[kind, 'all']} kept")
    for path in sorted(options.data.glob("beam/*/chat.json")):
        print_statements(f"beam/{path.parent.name}", read_beam(path), options.show)
    start = time.process_time()
    for chunk in chunks:
        extractive_summary(chunk)
    print(f"summary: {(time.process_time() - start) / sum(map(len, chunks)) * 1e6:.0f} µs of CPU a message")


if __name__ == "__main__":
    main()
