"""Checks of the workspace itself. Each problem comes with its fix; `repair` makes the safe ones."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise

from memctl import __version__
from memctl.base.checks import Check, check
from memctl.base.errors import MemctlError
from memctl.base.text import plural
from memctl.commands.changes import recorded_changes
from memctl.commands.forget.erase import Files
from memctl.commands.forget.secrets import Secrets
from memctl.index import Index
from memctl.index.freshness import fingerprint
from memctl.ingest.unknown_tools import check_logs
from memctl.store import Store
from memctl.workspace import history, jsonl, local_state
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.layout import (
    CURSOR,
    DREAM_CURSOR,
    HISTORY,
    JOURNAL,
    RECORD_FOLDERS,
    TRANSCRIPTS,
    is_record_file,
)
from memctl.workspace.ledger import read_events
from memctl.workspace.skills import skill_files
from memctl.workspace.snapshot import Snapshot
from memctl.workspace.transaction import set_aside

_SEARCHED = "searched-for-secrets.json"
_FIX = "Run `memctl doctor --fix`."


def check_workspace(store: Store, *, fix: bool) -> list[Check]:
    """Run each check of the workspace, after the repairs if `fix` is set."""
    repairs = {"repair": _repair} if fix else {}
    looks = repairs | {
        "files": _files,
        "cursors": _cursors,
        "index": _index,
        "git": _git,
        "logs": check_logs,
        "dream": _dream,
        "secrets": _secrets,
    }
    return [check(name, partial(look, store)) for name, look in looks.items()]


def _repair(store: Store) -> str:
    """Finish an interrupted change, set damaged lines aside, and rebuild the index, the cursors and blank documents."""
    store.close()
    if not store.dry_run:
        Index.discard(store.workspace)

    def plan(snapshot: Snapshot, change: Change) -> None:
        workspace, damaged = store.workspace, {damage.path for damage in _scan(store)[1]}
        set_aside(workspace, damaged, change)
        if not _is_rising(snapshot.rows):
            first = history.read_cursor(workspace, CURSOR) + 1
            change.rewrite(HISTORY, jsonl.dump(_renumbered(snapshot.rows, first)).encode(), workspace.read(HISTORY))
        if _cursor_problem(store, snapshot):
            change.keep_rows = workspace.settings.history_rows
        for name in _blank_documents(snapshot):
            change.rewrite(name, b"", b"")
        change.adopted += _uncommitted_records(store)
        change.summary = "repairs"

    store.write("doctor", plan)
    return "would make the safe fixes" if store.dry_run else "made the safe fixes"


def _renumbered(rows: list[jsonl.Record], first: int) -> Iterator[jsonl.Record]:
    """Renumber the rows from the first that is out of order. Raising a cursor may repeat a dream, but skips none."""
    last = -1
    for row in rows:
        last = row["cursor"] if row["cursor"] > last else max(last + 1, first)
        yield row | {"cursor": last}


def _is_rising(rows: list[jsonl.Record]) -> bool:
    return all(earlier["cursor"] < later["cursor"] for earlier, later in pairwise(rows))


def _scan(store: Store) -> tuple[Counter[str], list[jsonl.Damage]]:
    counts: Counter[str] = Counter()
    damage = []
    for folder in RECORD_FOLDERS:
        for name in store.workspace.files(folder):
            records, bad = jsonl.parse(name, store.workspace.read(name))
            counts[folder] += len({record["id"] for record in records if not record.get("erased")})
            damage += bad
    return counts, damage


def _blank_documents(snapshot: Snapshot) -> list[str]:
    blank = {fact.file for fact in snapshot.state.lines("live") if not snapshot.documents[fact.file]}
    return sorted(blank - snapshot.unreadable.keys())


def _files(store: Store) -> str:
    snapshot, (counts, damage) = store.snapshot(), _scan(store)
    if store.workspace.local(JOURNAL).exists():
        raise MemctlError("A change is under way, or was interrupted and could not be finished.", fix=_FIX)
    if damage := [*damage, *(found for found in snapshot.damage if found.path == HISTORY)]:
        raise MemctlError(f"{_listed(map(str, damage))}.", fix=f"{_FIX} It sets such lines aside.")
    if snapshot.unreadable:
        raise next(iter(snapshot.unreadable.values()))
    if blank := _blank_documents(snapshot):
        raise MemctlError(
            f"{_listed(blank)}: empty or missing, which deletes no fact.",
            fix=f"{_FIX} It brings the file back. To delete every line, leave a heading.",
        )
    return f"{plural(counts.total(), 'record')}, all whole"


def _cursor_problem(store: Store, snapshot: Snapshot) -> str | None:
    if not _is_rising(snapshot.rows):
        return f"The cursors in {HISTORY} do not rise."
    last = max((row["cursor"] for row in snapshot.rows), default=0)
    for name in (CURSOR, DREAM_CURSOR):
        if not store.workspace.read(name).strip().isdigit():
            return f"{name} is missing or holds no number."
    issued, dreamed = (history.read_cursor(store.workspace, name) for name in (CURSOR, DREAM_CURSOR))
    return f"{CURSOR} is at {issued}, behind {max(last, dreamed)}." if issued < max(last, dreamed) else None


def _cursors(store: Store) -> str:
    if problem := _cursor_problem(store, store.snapshot()):
        raise MemctlError(problem, fix=_FIX)
    return "issued {}, dreamed up to {}".format(
        *(history.read_cursor(store.workspace, n) for n in (CURSOR, DREAM_CURSOR))
    )


def _index(store: Store) -> str:
    store.index.refresh(rescan=True)
    if (verdict := store.index.check()) != "ok":
        raise MemctlError(f"The index is damaged: {verdict}", fix=_FIX)
    return f"{plural(store.index.counts()['messages'], 'message')} searchable"


def _uncommitted_records(store: Store) -> list[str]:
    """Record files that git has and the disk lacks are left alone: committing that would make the loss official."""
    workspace, committed = store.workspace, Repository(store.workspace.root).tree("HEAD", "memory")
    names = [name for folder in RECORD_FOLDERS for name in workspace.files(folder)]
    return [name for name in names if name not in committed or not committed[name].holds(workspace.read(name))]


def _git(store: Store) -> str:
    repository = Repository(store.workspace.root)
    repository.check_version()
    head = repository.head()
    if not head and any(repository.folder.glob("objects/*/*")):
        raise MemctlError(
            "git cannot find the last commit: .git/HEAD or its branch is damaged.",
            fix=f"Mend it, or move .git away, which loses no memory but the old commits. Then: {_FIX}",
        )
    if not head:
        raise MemctlError("The git repository is missing or has no commit.", fix=f"{_FIX} It commits the files afresh.")
    repository.check_writable()
    if not repository.is_index_readable():
        raise MemctlError(
            "git's own index is damaged.",
            fix=f"Delete {repository.folder / 'index'}, then: {repository.command('reset')}",
        )
    if not repository.is_connected():
        raise MemctlError(
            "git finds its repository damaged.",
            fix=f"See `{repository.command('fsck')}`. To start the history afresh, move .git away.",
        )
    committed = filter(is_record_file, repository.tree("HEAD", "memory"))
    if lost := [name for name in committed if not (store.workspace.root / name).exists()]:
        raise MemctlError(
            f"Missing: {_listed(lost)}.", fix=f"Bring them back: {repository.command('restore', '--', *lost[:20])}"
        )
    if changed := _uncommitted_records(store):
        raise MemctlError(f"Not committed: {_listed(changed)}.", fix=_FIX)
    left_out = skill_files(store.workspace).left_out
    exceptions = f" but what is linked or too large: {_listed(left_out)}" if left_out else ""
    return f"on {repository.branch().rpartition('/')[2]}, everything committed{exceptions}"


def _secrets(store: Store) -> str:
    """Look for secrets. That is slow, so a transcript that this release has found clean is not searched again."""
    workspace, snapshot = store.workspace, store.snapshot()
    now = {name: f"{__version__} {fingerprint(str(workspace.root / name))}" for name in workspace.files(TRANSCRIPTS)}
    clean = {name for name, _ in now.items() & local_state.load_table(workspace, _SEARCHED).items()}
    if found := Secrets(Files(workspace, snapshot, snapshot.hand_edits), known_clean=clean).found:
        raise MemctlError(
            f"Today's rules find a secret in {plural(len(found), 'record')}, which an earlier release let through.",
            fix="See and erase them: memctl forget --secrets",
        )
    if not store.dry_run:
        local_state.save(workspace, _SEARCHED, now)
    return "none found in what is stored"


def _dream(store: Store) -> str:
    if store.snapshot().state.waiting():
        raise MemctlError("Some changes wait for your decision.", fix="See them: memctl dream --review")
    changes = recorded_changes(read_events(store.workspace, with_log=True)[0])
    dreams = [past for past in changes if any(event["op"] in ("dreamed", "skimmed") for event in past.events)]
    last = next((past.head["at"] for past in reversed(dreams) if past.job == "dream"), None)
    return f"last succeeded on {last[:10]}" if last else "has had nothing to work on yet, or has not run"


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    return "; ".join(every[:3]) + f"; and {len(every) - 3:,} more" * (len(every) > 3)
