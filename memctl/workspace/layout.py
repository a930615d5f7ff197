"""Where a workspace is, and where things are in it."""

import logging
import os
import shlex
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from memctl.base.errors import MemctlError
from memctl.base.paths import close_to_others
from memctl.records.facts import DOCUMENTS, MEMORY, SOUL
from memctl.workspace.settings import Settings, config_folder, load_settings

log = logging.getLogger(__name__)

SETTINGS = "memctl.toml"
HISTORY = "memory/history.jsonl"
CURSOR = "memory/.cursor"
DREAM_CURSOR = "memory/.dream_cursor"
TRANSCRIPTS = "memory/transcripts"
ARCHIVE = "memory/archive"
LEDGER = "memory/ledger"
SET_ASIDE = "memory/set-aside"
SKILLS = "skills"
INBOX = "inbox"
LOCAL = ".memctl"
JOURNAL = "journal.json"  # These three are in LOCAL.
INDEX = "index.sqlite"
INDEX_LOCK = "index.lock"

RECORD_FOLDERS = (TRANSCRIPTS, ARCHIVE, LEDGER)
UNTRACKED = (LOCAL, INBOX, SET_ASIDE)

Location = str | os.PathLike[str] | None


def is_record_file(name: str) -> bool:
    """Say whether a name is that of a file of messages, entries or events."""
    return name.startswith((f"{TRANSCRIPTS}/", f"{ARCHIVE}/", f"{LEDGER}/")) and name.endswith(".jsonl")


def locate(given: Location = None) -> Path:
    """Find the workspace: as given, else MEMCTL_WORKSPACE, the one that this folder is in, or the data folder."""
    if given:
        return Path(given).expanduser().resolve()
    around = [] if os.environ.get("MEMCTL_WORKSPACE") else [Path.cwd(), *Path.cwd().parents]
    for folder in (folder for folder in around if (folder / SETTINGS).is_file()):
        if _was_set_up(folder):
            return folder
        # It may be a code repository, whose branch would get every chat.
        log.warning("%s is ignored: its folder is no workspace. Move its settings into your own.", folder / SETTINGS)
    return default_root()


def _was_set_up(folder: Path) -> bool:
    """Say whether `init` was run in a folder. Earlier releases also wrote a ledger beside any memctl.toml."""
    if (folder / LEDGER).is_dir() and (folder / SOUL).exists():
        return True
    return any(b'"job": "init"' in path.read_bytes() for path in (folder / LEDGER).glob("log-*.jsonl"))


def default_root() -> Path:
    """Find the workspace that is used where no other is named or around."""
    if chosen := os.environ.get("MEMCTL_WORKSPACE"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("memctl", appauthor=False).resolve()


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, given: Location = None) -> "Workspace":
        root = locate(given)
        if not (root / SETTINGS).is_file():
            raise MemctlError(
                f"{root} is not a memctl workspace.", fix=f"Create one: memctl -w {shlex.quote(str(root))} init"
            )
        close_to_others(root)
        close_to_others(config_folder())
        return cls(root, load_settings(cls(root, Settings()).path(SETTINGS)))

    def path(self, name: str) -> Path:
        """The real file for a name in the workspace. All reads and writes come through here, so none can leave it."""
        parts = name.split("/")
        if name.startswith("/") or "\\" in name or not {"..", ".git"}.isdisjoint(map(str.lower, parts)):
            raise MemctlError(f"{name!r} is not a path inside the workspace.", fix="Remove whatever names it.")
        if not any(map(os.path.islink, accumulate(parts, os.path.join, initial=str(self.root)))):
            return self.root / name
        real = Path(os.path.realpath(self.root / name))
        from memctl.workspace.git import Repository

        if (name in DOCUMENTS or name.startswith(SKILLS)) and Repository(self.root).may_follow(name, real):
            return real
        raise MemctlError(
            f"{self.root / name} leads through a link to {real}, and a cloned workspace must not reach other files.",
            fix="Replace the link with the file itself. If it is your own link to a Markdown file, allow it: "
            + shlex.join(["git", "-C", str(self.root), "config", "--add", "memctl.follow", str(real)]),
        )

    def local(self, name: str) -> Path:
        """A file in the disposable folder that git does not track."""
        return self.path(f"{LOCAL}/{name}")

    def delete_index(self) -> None:
        """Delete the index and the files that are named after it. Call with the index's lock held."""
        for path in sorted(self.local(INDEX).parent.glob(f"{INDEX}*")):
            path.unlink(missing_ok=True)

    def read(self, name: str) -> bytes:
        """A file's bytes; none if it is missing."""
        try:
            return self.path(name).read_bytes()
        except FileNotFoundError:
            return b""

    def files(self, folder: str, suffix: str = ".jsonl") -> list[str]:
        """The names of the files below a folder, sorted."""
        self.path(folder)
        skip = len(str(self.root)) + 1
        return sorted(
            f"{parent[skip:].replace(os.sep, '/')}/{name}"
            for parent, _, names in os.walk(self.root / folder)
            for name in names
            if name.endswith(suffix)
        )

    def top_level_memory(self) -> Path | None:
        """Find the MEMORY.md that OpenClaw keeps at the top of its folder, where ours is in memory/."""
        path = self.root / "MEMORY.md"
        return path if path.is_file() and not path.is_symlink() and (self.root / MEMORY).resolve() != path else None

    def daily_notes(self) -> list[Path]:
        """List the notes that an agent such as OpenClaw keeps in memory/, each named after its day."""
        paths = (self.root / "memory").glob("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*.md")
        return sorted(path for path in paths if path.resolve() == path)

    def head(self) -> str:
        """Something that changes with every commit, read without running git; empty when there is no commit."""
        git = self.root / ".git"
        try:
            head = (git / "HEAD").read_text(encoding="utf-8").strip()
            if not head.startswith("ref: "):
                return head
            ref = head.removeprefix("ref: ")
            if ref == "refs/heads/.invalid":  # The refs are in a reftable, whose list of tables changes with them.
                return (git / "reftable" / "tables.list").read_text(encoding="utf-8")
            if (git / ref).is_file():
                return (git / ref).read_text(encoding="utf-8").strip()
            packed = (git / "packed-refs").read_text(encoding="utf-8").split("\n")
        except OSError:
            return ""
        return next((line.split()[0] for line in packed if line.endswith(f" {ref}")), "")
