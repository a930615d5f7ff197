"""Fit WORK and RELEVANCE in memctl/ranking/weights.py to one corpus of coding agents' logs, and print them.

    python benchmarks/fit_work.py DATA_FOLDER

There are few questions, so each weight is pulled towards a value that was chosen beforehand. WORK is a softmax over
each question's candidates. RELEVANCE is a logistic regression on whether the memory holds anything for a prompt. It is
fitted to the whole corpus and to parts of it, since a hook must judge as well in a project's first week.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import memctl

from memctl.index.scope import EVERYTHING, Scope
from memctl.ranking.query import parse
from memctl.ranking.rank import rank
from memctl.ranking.relevance import log_odds, own_matches, relevance_signals
from memctl.ranking.weights import RELEVANCE, WORK
from memctl.store import Store

TUNING = "context-evaluator"  # The other corpora are only ever scored.
PARTS = (slice(None), slice(0, None, 3), slice(1, None, 7))  # Of its logs.
DEPTH, HOOK_DEPTH, STEPS = 400, 80, 25
WORK_SHRINKAGE, RELEVANCE_SHRINKAGE = 0.04, 0.01
MOST_FALSE_ALARMS = 0.04  # The threshold is set where the hook speaks on this share of the prompts that need nothing.


class Corpus:
    """The tuning corpus, and the unrelated chat that the scoring tool puts beside it."""

    def __init__(self, folder: Path) -> None:
        sys.path.insert(0, str(folder / "tools"))
        import coding_recall
        import recall

        self.tool, root = recall, folder / "data" / "coding" / TUNING
        self.logs = sorted((root / "logs").iterdir())
        self.questions = [json.loads(line) for line in (root / "questions.jsonl").read_bytes().splitlines()]
        self.unrelated = recall.read_beam(coding_recall.UNRELATED)
        self._words = {log: " ".join(coding_recall.words_in(log)) for log in self.logs}

    def holds(self, logs: list[Path], evidence: list[str]) -> bool:
        return any(" ".join(self.tool.words(piece)) in self._words[log] for piece in evidence for log in logs)

    @contextmanager
    def store(self, logs: list[Path], *, with_unrelated: bool) -> Iterator[Store]:
        with TemporaryDirectory() as scratch:
            chats = self.tool.export(self.unrelated, Path(scratch, "chats")) if with_unrelated else []
            memctl(Path(scratch, "workspace"), "init")
            memctl(Path(scratch, "workspace"), "consolidate", "--no-llm", *logs, *chats)
            with Store.open(Path(scratch, "workspace"), dry_run=True) as store:
                yield store


def ranked(store: Store, text: str, scope: Scope, depth: int):
    today = store.now().date()
    return store.index.read(partial(rank, query=parse(text, today), scope=scope, today=today, depth=depth))


def work_cases(corpus: Corpus, store: Store):
    """For each question: the candidates' signals, the rest of their scores, and their shares of the evidence."""
    current = np.array([fitted for fitted, _ in WORK.values()])
    # The unrelated chat's own questions keep the two kinds of score on one scale.
    questions = [(row["question"], row["evidence"]) for row in corpus.questions if row["evidence"]]
    for text, wanted in questions + [(one.text, one.evidence) for one in corpus.unrelated.questions]:
        found = ranked(store, text, EVERYTHING, DEPTH).matches
        evidence = np.array([corpus.tool.coverage(wanted, one.passage.text) for one in found])
        evidence[evidence < 0.25 * evidence.max()] = 0
        if evidence.any():
            signals = np.array(
                [[one.passage.is_work and one.signals.get(name, 0) for name in WORK] for one in found], float
            )
            yield signals, np.array([one.score for one in found]) - signals @ current, evidence > 0


def fit_work(cases):
    """Maximise the chance of drawing any passage with the evidence, by Newton's method with short steps."""
    prior = np.array([chosen for _, chosen in WORK.values()])
    weights, shrinkage = prior.copy(), WORK_SHRINKAGE * np.array([name != "work" for name in WORK]) + 1e-4
    for _ in range(STEPS):
        slope, curvature = -shrinkage * (weights - prior), np.diag(shrinkage)
        for signals, fixed, is_evidence in cases:
            scores = signals @ weights + fixed
            odds = np.exp(scores - scores.max())
            chances, mean = odds / odds.sum(), odds @ signals / odds.sum()
            slope += ((odds * is_evidence) @ signals / (odds @ is_evidence) - mean) / len(cases)
            curvature += (signals.T * chances @ signals - np.outer(mean, mean)) / len(cases)
        weights += 0.5 * np.linalg.solve(curvature, slope)
    return weights


def quiet_prompts() -> list[str]:
    lines = Path(__file__).with_name("quiet_prompts.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def judged(store: Store, text: str):
    """Compute a prompt's relevance signals in the workspace's project. None if nothing matches at all."""
    scope = Scope(next(found.project for found in store.index.projects() if found.project))
    ranking = ranked(store, text, scope, HOOK_DEPTH)
    return relevance_signals(ranking, own) if (own := own_matches(ranking, scope)) else None


def relevance_cases(corpus: Corpus, store: Store, logs: list[Path]):
    """For each prompt: its signals, and whether these logs hold something for it."""
    useful = [
        row["question"] for row in corpus.questions if corpus.holds(logs, row["evidence"]) and row["kind"] != "resume"
    ]
    useless = [row["question"] for row in corpus.questions if not row["evidence"]] + quiet_prompts()
    for text in useful + useless:
        signals = judged(store, text) or {"base": 1}
        yield [signals.get(name, 0) for name in RELEVANCE], text in useful


def fit_relevance(cases):
    signals, labels = (np.array(column, float) for column in zip(*cases, strict=True))
    prior = np.array([chosen for _, chosen in RELEVANCE.values()])
    shares = np.where(labels, 0.5 / labels.sum(), 0.5 / (1 - labels).sum())
    weights, shrinkage = prior.copy(), RELEVANCE_SHRINKAGE * np.array([name != "base" for name in RELEVANCE]) + 1e-6
    for _ in range(STEPS):
        chances = 1 / (1 + np.exp(-signals @ weights))
        slope = (shares * (labels - chances)) @ signals - shrinkage * (weights - prior)
        curvature = signals.T * (shares * chances * (1 - chances)) @ signals + np.diag(shrinkage)
        weights += 0.5 * np.linalg.solve(curvature, slope)
    weights[list(RELEVANCE).index("base")] -= np.quantile((signals @ weights)[labels == 0], 1 - MOST_FALSE_ALARMS)
    print(f"It speaks on {np.mean((signals @ weights)[labels == 1] > 0):.2f} of the prompts that it could help with.")
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    corpus, cases = Corpus(parser.parse_args().data), []
    for part in PARTS:
        logs = corpus.logs[part]
        with corpus.store(logs, with_unrelated=logs == corpus.logs) as store:
            cases += relevance_cases(corpus, store, logs)
            if logs == corpus.logs:
                work = fit_work(list(work_cases(corpus, store)))
                quiet = [judged(store, text) for text in quiet_prompts()]
    spoke = sum(bool(signals) and log_odds(signals) > 0 for signals in quiet)
    print(f"With the weights in use and all logs, it speaks on {spoke} of the {len(quiet)} quiet prompts.")
    for names, weights in ((WORK, work), (RELEVANCE, fit_relevance(cases))):
        print(*(f"{name:24} {weight:5.1f}" for name, weight in zip(names, weights, strict=True)), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
