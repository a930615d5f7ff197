"""What the hooks leave to a process that can outlast them: storing chats, repacking git, an overdue nightly run."""

import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from memctl.integrations.chats import drop_old_notes, known_transcripts, take_cut_short
from memctl.records.times import now
from memctl.store import Store
from memctl.workspace import local_state
from memctl.workspace.layout import Workspace

_FAILED = "unstored.json"


@dataclass
class _Unstored:
    transcripts: list[str] = field(default_factory=list)


def store_in_background(workspace: Workspace, transcript: str = "", *, timeout: float = 0) -> None:
    """Store a chat or, with no transcript, catch up on every chat that the hooks have seen. Refresh the index."""
    _start(workspace, "store", transcript, timeout=timeout)


def store_cut_short(workspace: Workspace, folder: str, *, timeout: float) -> None:
    """Store the chat that was killed here in mid-turn, if any, so that the briefing can hand its work over."""
    if transcript := take_cut_short(workspace, folder):
        from memctl.ingest.seen_files import was_read

        if not was_read(workspace, Path(transcript)):
            store_in_background(workspace, transcript, timeout=timeout)


def _start(
    workspace: Workspace, *arguments: str, timeout: float = 0, environment: dict[str, str] | None = None
) -> None:
    import subprocess

    command = [sys.executable, "-P", "-m", __spec__.name, str(workspace.root), *arguments]
    nothing = subprocess.DEVNULL  # An agent waits for as long as anyone holds the hook's pipes.
    process = subprocess.Popen(
        command, stdin=nothing, stdout=nothing, stderr=nothing, env=environment, start_new_session=True
    )
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout)


def storing_problem(workspace: Workspace) -> str | None:
    """Say which chat could not be stored, for the briefing and `doctor`, since nobody sees this process fail."""
    if not (failed := _failed(workspace)):
        return None
    chats = "A chat" if len(failed) == 1 else f"{len(failed)} chats"
    return f"{chats} could not be stored. See why: memctl consolidate --no-llm {shlex.quote(failed[0])}"


def _failed(workspace: Workspace) -> list[str]:
    return local_state.load(workspace, _FAILED, _Unstored).transcripts


def _store(root: str, transcript: str) -> None:
    """Store a chat, or all that are known, and try again those that failed before."""
    from memctl.workspace.git import Repository

    with Store.open(root) as store:
        workspace = store.workspace
        known = known_transcripts(workspace)
        outcomes = {
            path: not Path(path).is_file() or _stored(store, path, known.get(path, []), ends_only=bool(transcript))
            for path in dict.fromkeys([*([transcript] if transcript else known), *_failed(workspace)])
        }
        # The list is read again, since another chat's process may have added to it meanwhile.
        failed = [path for path in dict.fromkeys([*_failed(workspace), *outcomes]) if not outcomes.get(path)]
        if failed:
            local_state.save(workspace, _FAILED, _Unstored(failed))
            return
        local_state.remove(workspace, _FAILED)
        store.index.refresh()
        if not transcript:
            drop_old_notes(workspace)
        if Repository(workspace.root).has_many_loose_objects():
            _start(workspace, "repack")  # The hook waits for this process, so another does that.


def _stored(store: Store, path: str, folders: list[str], *, ends_only: bool) -> bool:
    from memctl.ingest.importing import import_chats

    try:
        import_chats(store, [path], folders=folders, ends_only=ends_only)
    except Exception:  # Even a bug has to be reported, and must not keep the other chats out.
        return False
    return True


def _start_overdue_run(workspace: Workspace) -> None:
    from memctl.integrations import nightly

    if nightly.is_overdue(workspace, now()):
        _start(workspace, "nightly", environment=nightly.login_environment())


def _run_nightly(workspace: Workspace) -> None:
    from memctl.integrations import nightly
    from memctl.workspace.runs import read_nightly

    nightly.run_nightly(workspace, now, nightly.due_time(read_nightly(workspace)), if_due=True, has_login=True)


def _main(root: str, task: str, transcript: str = "") -> None:
    if task == "store":
        _store(root, transcript)
        if not transcript:
            _start_overdue_run(Workspace.open(root))
    elif task == "nightly":
        _run_nightly(Workspace.open(root))
    else:
        from memctl.workspace.transaction import repack

        repack(Workspace.open(root))


if __name__ == "__main__":
    _main(*sys.argv[1:])
