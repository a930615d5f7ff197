"""Telling a user's own files in a repository from those that their team shares."""

from pathlib import Path

from memctl.repository import UserRepository


def is_ignored(path: Path) -> bool:
    """Say whether a file lies in a repository whose git ignores it."""
    top = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    if not top or top == Path.home():  # A repository of dotfiles often ignores everything else.
        return False
    inside = f"./{path.relative_to(top).as_posix()}\0"
    return bool(UserRepository(top).git("check-ignore", "--stdin", "-z", stdin=inside, allowed=1))
