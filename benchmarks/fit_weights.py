"""Fit the weights in memctl/ranking/weights.py to the tuning conversations, and print them.

    python benchmarks/fit_weights.py DATA_FOLDER                     # the first column
    MEMCTL_SEMANTIC=1 python benchmarks/fit_weights.py DATA_FOLDER   # the second

The model is a softmax over each question's candidates. The candidates depend a little on the weights in use.
"""

import argparse
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from harness import ASSISTANT, TUNING, Data, measure_of

from memctl.index.scope import EVERYTHING
from memctl.ranking.query import parse
from memctl.ranking.rank import rank
from memctl.ranking.weights import CHOSEN, FITTED

SHARES = {"locomo": 1.0, "beam": 0.6, ASSISTANT: 0.4}
DEPTH, SHRINKAGE, STEPS = 300, 0.002, 10


def examples(data: Data, name: str):
    """For each question: its measure, the candidates' signals, their fixed scores, and their shares of the evidence."""
    with data.store(name) as store:
        model, today = store.index.embedding_model, store.now().date()
        for question in data.conversations[name].questions:
            query = parse(question.text, today)
            found = store.index.read(
                partial(rank, query=query, scope=EVERYTHING, today=today, depth=DEPTH, model=model)
            ).matches
            role = ASSISTANT if question.kind == ASSISTANT else "user"
            evidence = np.array([data.score(question, one.passage.text) * (one.passage.role == role) for one in found])
            evidence[evidence < 0.25 * evidence.max()] = 0  # Stock phrases that a passage shares with the evidence.
            if evidence.any():
                signals = np.array([[one.signals.get(signal, 0) for signal in FITTED] for one in found], float)
                fixed = [sum(one.signals.get(signal, 0) * weight for signal, weight in CHOSEN.items()) for one in found]
                yield measure_of(name, question), signals, np.array(fixed), evidence / evidence.sum()


def fit(cases):
    """Newton's method, with short steps at first."""
    counts, weights = Counter(case[0] for case in cases), np.zeros(len(FITTED))
    for step in range(1, STEPS + 1):
        slope, curvature = -SHRINKAGE * weights, SHRINKAGE * np.eye(len(FITTED))
        for measure, signals, fixed, evidence in cases:
            odds = np.exp(signals @ weights + fixed)
            chances, share = odds / odds.sum(), SHARES[measure] / counts[measure]
            mean = chances @ signals
            slope += share * (evidence @ signals - mean)
            curvature += share * (signals.T * chances @ signals - np.outer(mean, mean))
        weights += np.linalg.solve(curvature, slope) * min(1, 0.15 * step)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = Data(parser.parse_args().data)
    weights = fit([case for name in sorted(TUNING) for case in examples(data, name)])
    for signal, weight in zip(FITTED, weights, strict=True):
        print(f"{signal:24} {weight:5.1f}")


if __name__ == "__main__":
    main()
