"""Evidence recall of `pack`, in process, for the tuning conversations and the others, beside plain BM25.

    python benchmarks/ranking.py DATA_FOLDER [--budgets 500 2000]

With MEMCTL_SEMANTIC=1 it measures semantic search.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from harness import TUNING, Data, measure_of

from memctl.base.tokens import count_tokens
from memctl.packing import pack
from memctl.packing.options import PackOptions


def scores(data: Data, name: str, budgets: list[int]):
    with data.store(name) as store, TemporaryDirectory() as scratch:
        conversations = store.index.resolve_conversation("t")
        said = [store.index.conversation(conversation) for conversation in conversations]
        sessions = [[one | {"timestamp": one["at"], "content": one["text"]} for one in talk] for talk in said]
        systems = {
            "memctl": lambda text, budget: pack(store, text, PackOptions(budget))["text"],
            "BM25": data.tool.bm25(data.tool.Conversation(name, sessions, []), Path(scratch)),
        }
        for question in data.conversations[name].questions:
            for system, packer in systems.items():
                for budget in budgets:
                    text = packer(question.text, budget)
                    score = data.score(question, text) * (count_tokens(text) <= budget)
                    yield (measure_of(name, question), system, budget), score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--budgets", type=int, nargs="+", default=[500, 2000])
    args = parser.parse_args()
    data, results = Data(args.data), defaultdict(list)
    for name in data.conversations:
        for key, score in scores(data, name, args.budgets):
            results[key].append((name in TUNING, score))
    print(f"{'':24} tuning others    all")
    for (measure, system, budget), found in sorted(results.items()):
        parts = [fmean(score for tuned, score in found if tuned in which) for which in ([True], [False], [True, False])]
        print(f"{measure:10} {system:7} {budget:5}", *(f"{part:6.3f}" for part in parts), f" n={len(found)}")


if __name__ == "__main__":
    main()
