"""Pending entries become lines of the Markdown files, and skills. The model proposes, and code decides."""

from contextlib import ExitStack, suppress

from memctl.base.text import plural
from memctl.dreaming import dream_queue, waiting
from memctl.dreaming.report import DreamReport
from memctl.dreaming.run import Dream
from memctl.ingest.entries import make_entries
from memctl.llm import Model
from memctl.records.ids import short
from memctl.store import Store
from memctl.workspace.change import Change
from memctl.workspace.snapshot import Snapshot
from memctl.workspace.transaction import Locked, lock, repack


def dream(store: Store, model: Model | None, *, retry: bool = False) -> DreamReport:
    """Distil the pending entries. With no model, keep only explicit statements and leave the entries pending."""
    run = Dream(store)
    with ExitStack() as locks:
        try:
            locks.enter_context(lock(store.workspace, "dream.lock", timeout=0))
        except Locked:
            run.report["stopped"] = "Another dream is running."
            return run.report
        make_entries(store, None)  # For what `compress` and the hooks have stored. Phase 1 reads the messages anyway.
        run.update_usage()
        if retry:
            run.write(_reset_failures)
        aside_before = dream_queue.set_aside(run.heads(), run.state)
        if model:
            run.dream(model)
        else:
            run.dream_without_model()
        run.evict_to_budget(None if run.report["problems"] else model)
    report = _finished(run)
    if held := report["waiting"]:
        report["problems"].append(
            f"Waiting for your decision: {plural(len(held), 'change')}. See: memctl dream --review"
            + (f". Accept all: memctl dream --accept {short(report['hold'])}" if report["hold"] else "")
        )
    report["spent"] = model.spent if model else None
    if newly := [id for id in report["set_aside"] if id not in {head.id for head in aside_before}]:
        report["problems"].append(
            f"Set aside {plural(len(newly), 'entry')} that failed in several runs: {', '.join(map(short, newly))}. "
            "To try again: memctl dream --retry"
        )
    return report


def accept(store: Store, hold: str) -> DreamReport:
    """Make the edits that were held back, except to a line that has been pinned since."""

    def plan(snapshot: Snapshot, change: Change) -> None:
        change.by = "user"
        waiting.accept(hold, change)

    run = Dream(store)
    run.write(plan)
    return _finished(run)


def decline(store: Store, hold: str) -> None:
    """Drop the edits that were held back."""
    store.write("undo", lambda _, change: waiting.decline(hold, change))


def list_waiting(store: Store) -> list[waiting.Waiting]:
    """List what waits for the user's decision, oldest first."""
    state = store.snapshot().state
    return [waiting.describe(hold, state) for hold in state.waiting()]


def _reset_failures(snapshot: Snapshot, change: Change) -> None:
    if failed := list(change.state.failures):
        change.mark_entries("retry", failed, "user")


def _finished(run: Dream) -> DreamReport:
    heads = run.heads()
    run.report["pending"] = len(dream_queue.pending(heads, run.state))
    run.report["set_aside"] = [head.id for head in dream_queue.set_aside(heads, run.state)]
    if run.report["changes"]:
        with suppress(Locked):  # Repacking can wait for another day.
            repack(run.store.workspace, timeout=0)
    return run.report
