"""Keeping forgotten text from being uploaded with the commits that were made before it was forgotten."""

from memctl.workspace import jsonl
from memctl.workspace.git import Repository
from memctl.workspace.layout import LEDGER, is_record_file
from memctl.workspace.purges import TRAILER, purges_in, took_trailer

UNSENT = "refs/memctl/unsent"


def clean_commit(repository: Repository, theirs: str | None) -> str | None:
    """Find a commit whose history may be uploaded: the last that the remote has too, or our latest purge."""
    ours = repository.head()
    if not ours:
        return None
    if purges_in(repository, ours) - purges_in(repository, theirs):
        return repository.log(ours, limit=1, containing=TRAILER)[0].id
    return repository.merge_base(ours, theirs) if theirs else None


def has_forgotten_since(repository: Repository, commit: str | None) -> bool:
    """Say whether anything has been forgotten, on any machine, since a commit."""
    then, now = repository.tree(commit, LEDGER) if commit else {}, repository.tree("HEAD", LEDGER)
    changed = [name for name in now if is_record_file(name) and now[name] != then.get(name)]

    def erasures(contents: list[tuple[str, bytes]]) -> set[str]:
        events = (event for name, data in contents if b"erase" in data for event in jsonl.parse(name, data)[0])
        return {event["id"] for event in events if event.get("op") == "erase"}

    before, after = (erasures([(name, repository.content(tree.get(name))) for name in changed]) for tree in (then, now))
    return bool(after - before)


def squash(repository: Repository, clean: str | None, theirs: str | None) -> None:
    """Put one commit of today's files in place of those that the remote lacks. They stay here, under another ref."""
    ours = repository.head() or ""
    message = "sync: left out the commits that hold forgotten text\n\n"
    if theirs and repository.is_ancestor(theirs, ours):
        clean = theirs
    elif theirs:
        message += took_trailer(repository, theirs)
    repository.set_ref(f"{UNSENT}/{ours}", ours)
    repository.set_ref("HEAD", repository.commit_tree(ours, [clean] if clean else [], message))
