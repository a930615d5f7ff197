"""The workspace's git repository. Only plumbing is used, so hooks, filters, ignore rules and signing do not apply."""

import hashlib
import json
import logging
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from memctl.base.errors import MemctlError
from memctl.workspace.layout import UNTRACKED

if TYPE_CHECKING:
    from git import Git

logger = logging.getLogger(__name__)

OLDEST_GIT = (2, 30)
MEMCTL = "memctl <memctl@localhost>"
_IDENTITY = ["user.name=memctl", "user.email=memctl@localhost"]
_LINK_MODE = "120000"
_LOCK_WAIT_SECONDS = 2
_GC_WAIT_SECONDS = 60
_MANY_LOOSE_OBJECTS = 320  # About 45 turns.
# The user's own settings must not run a program, or change what a command prints.
_CONFIG = [f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "gc.autoDetach=false", "log.showSignature=false"]
_CONFIG += ["log.follow=false", "mailmap.file=", "mailmap.blob=", "color.ui=false", "i18n.logOutputEncoding=UTF-8"]
_UNFINISHED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_UNFINISHED |= {"rebase-merge": "rebase", "rebase-apply": "rebase"}

GitCommand = Callable[..., Any]  # One of GitPython's `git.<command>` methods.
_inherited: ContextVar[tuple[int, ...]] = ContextVar("inherited", default=())


class GitError(MemctlError):
    """A git command failed. `reason` is what git printed."""

    def __init__(self, name: str, root: Path, reason: str) -> None:
        fix = "Mend that and run the command again. Nothing that was written is lost."
        super().__init__(f"git {name} failed in {root}: {reason}", fix=fix)
        self.reason = reason


class Blob(NamedTuple):
    """A file in a git tree."""

    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """False for a symbolic link or a submodule."""
        return self.mode.startswith("100")

    @property
    def is_executable(self) -> bool:
        """Whether the file was committed with its executable bit set."""
        return self.mode == "100755"

    def holds(self, content: bytes) -> bool:
        """Compare the blob with some content by hash, without running git."""
        digest = hashlib.new("sha1" if len(self.id) == 40 else "sha256", b"blob %d\0%b" % (len(content), content))
        return digest.hexdigest() == self.id


class Author(NamedTuple):
    """Who wrote a line, and when."""

    name: str
    at: datetime


class PastCommit(NamedTuple):
    """A commit, with its author's time in seconds since 1970."""

    id: str
    time: int
    message: str


@contextmanager
def passed_to_git(descriptor: int) -> Iterator[None]:
    """Have every git that this thread starts inherit an open file. Does nothing on Windows, which has no pass_fds."""
    token = _inherited.set((descriptor,) if os.name == "posix" else ())
    try:
        yield
    finally:
        _inherited.reset(token)


@cache
def _git_class() -> "type[Git]":
    """Extend GitPython's Git, whose `git.<command>` methods would take pass_fds for an option of git's."""
    from git import Git

    class InheritingGit(Git):
        def execute(self, *args: Any, **options: Any) -> Any:
            return super().execute(*args, pass_fds=_inherited.get(), **options)

    return InheritingGit


class GitRunner:
    """Runs git on one repository, whatever repository the caller's environment names."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root / ".git"
        try:
            self._git = _git_class()(root)
        except ImportError as error:
            raise MemctlError("git was not found.", fix="Install git, and put it on PATH.") from error
        self._git.set_persistent_git_options(c=_CONFIG)
        # When a git hook runs memctl, these variables point to the hook's repository, so each one is overridden.
        self._git.update_environment(
            GIT_DIR=str(self.folder),
            GIT_COMMON_DIR=str(self.folder),
            GIT_WORK_TREE=str(root),
            GIT_INDEX_FILE=str(self.folder / "index"),
            GIT_OBJECT_DIRECTORY=str(self.folder / "objects"),
            GIT_ALTERNATE_OBJECT_DIRECTORIES="",
            GIT_NAMESPACE="",
            GIT_LITERAL_PATHSPECS="1",
        )

    def _run(self, command: GitCommand, *args: str, stdin: Iterable[bytes] = (), **options: Any) -> str:
        """Run a command and return its output. Raises GitError if it fails."""
        from git import GitCommandError

        with tempfile.TemporaryFile() as stream:
            stream.writelines(stdin)
            stream.seek(0)
            try:
                return os.fsdecode(command(*args, istream=stream, stdout_as_string=False, **options))
            except GitCommandError as error:
                name = next(word for word in error.command[1:] if word != "-c" and "=" not in word)
                reason = error.stderr.strip().removeprefix("stderr: '").removesuffix("'").strip()
                raise GitError(name, self.root, reason) from None

    def _try(self, command: GitCommand, *args: str) -> str | None:
        """Run a command and return its output, or None if it fails."""
        try:
            return self._run(command, *args)
        except GitError:
            return None


class Repository(GitRunner):
    """Reads and writes the local repository."""

    _branch = ""

    def command(self, *args: str) -> str:
        """Format a git command for the user to run."""
        return shlex.join(["git", "-C", str(self.root), *args])

    # Setting up and checking

    def ensure(self) -> None:
        """Make the repository if it is missing, and have it ignore our local folders without touching .gitignore."""
        if self.folder.is_file() or self.folder.is_symlink():
            raise MemctlError(
                f"{self.folder} points to another repository, and a workspace needs its own.",
                fix="Move it away, or choose another folder with -w.",
            )
        exclude = self.folder / "info" / "exclude"
        lines = exclude.read_text(encoding="utf-8", errors="replace").split("\n") if exclude.exists() else []
        if missing := [f"/{folder}/" for folder in UNTRACKED if f"/{folder}/" not in lines]:
            if not self.head():  # Only an interrupted `git init` leaves locks in a repository with no commit.
                for lock in self._locks():
                    lock.unlink()
            self.create()
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("a", encoding="utf-8") as file:
                file.write("\n" + "\n".join(missing) + "\n")

    def create(self, *, sha256: bool = False, objects: Path | None = None) -> None:
        """Run `git init`. `objects` is the folder of another repository's objects, to read and write as its own."""
        options = ["--object-format=sha256"] if sha256 else []
        self._run(self._git.init, "--quiet", "--initial-branch=main", "--template=", *options)
        if objects:
            self._git.update_environment(GIT_OBJECT_DIRECTORY=str(objects))

    def branch(self) -> str:
        """Return the ref that takes our commits. Raises during a merge or a rebase, and on a detached HEAD."""
        for marker, operation in _UNFINISHED.items():
            if (self.folder / marker).exists():
                raise MemctlError(
                    f"A git {operation} is in progress in {self.root}.",
                    fix=f"Finish it, or give it up: {self.command(operation, '--abort')}",
                )
        if ref := self._branch or self._try(self._git.symbolic_ref, "--quiet", "HEAD"):
            self._branch = ref
            return ref
        self._run(self._git.rev_parse, "--git-dir")  # If git cannot open the repository, report that instead.
        raise MemctlError(
            f"{self.root} is on a detached HEAD, where commits would be left behind.",
            fix=f"Go back to your branch: {self.command('switch', '-')}",
        )

    def lasting_locks(self) -> list[Path]:
        """List git's lock files that are still there after a short wait."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while (locks := self._locks()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return locks

    def _locks(self) -> list[Path]:
        own = [self.folder / f"{name}.lock" for name in ("index", "HEAD", "config", "packed-refs")]
        return [lock for lock in own if lock.exists()] + list(self.folder.glob("refs/**/*.lock"))

    def check_version(self) -> None:
        """Raise if git is older than the oldest that memctl is known to work with."""
        if (version := self._git.version_info[:2]) < OLDEST_GIT:
            found, needed = (".".join(map(str, one)) for one in (version, OLDEST_GIT))
            raise MemctlError(f"git is version {found}, and memctl needs {needed} or later.", fix="Upgrade git.")

    def check_writable(self) -> None:
        """Raise if a commit cannot be made now."""
        self.branch()
        for lock in self.lasting_locks():
            raise MemctlError(
                f"{lock} exists, so git is at work here or has crashed.",
                fix="Wait for it to finish. If no git is running, delete that file.",
            )

    def is_index_readable(self) -> bool:
        """Whether git can read its own index file."""
        return self._try(self._git.ls_files, "--", ".git") is not None

    def is_connected(self) -> bool:
        """Whether every object that a ref reaches is there."""
        return self._try(self._git.fsck, "--connectivity-only", "--no-dangling") is not None

    # Reading

    def resolve(self, revision: str) -> str | None:
        """Return the id of the commit that a revision names, or None."""
        return self._try(self._git.rev_parse, "--quiet", "--verify", f"{revision}^{{commit}}")

    def head(self) -> str | None:
        """Return the id of the last commit, or None if there is none."""
        return self.resolve("HEAD")

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Map the refs under these prefixes, or all refs, to their object ids."""
        rows = self._run(self._git.for_each_ref, "--format=%(refname) %(objectname)", *prefixes).split()
        return dict(zip(rows[::2], rows[1::2], strict=True))

    def remotes(self) -> list[str]:
        """List the names of the remotes."""
        return (self._try(self._git.remote) or "").split()

    def tree(self, commit: str, *paths: str) -> dict[str, Blob]:
        """Map the files of a commit, or those under some paths, to their blobs. Empty if there is no such commit."""
        rows = (self._try(self._git.ls_tree, "-r", "-z", commit, "--", *paths) or "").split("\0")[:-1]
        return {path: Blob(*meta.split()[::2]) for meta, _, path in (row.partition("\t") for row in rows)}

    def content(self, blob: Blob | None) -> bytes:
        """Read a blob. Anything but a regular file reads as empty."""
        if not blob or not blob.is_file:
            return b""
        # GitPython's own get_object_data refuses SHA-256 ids.
        self._cat_file.stdin.write(f"{blob.id}\n".encode())
        self._cat_file.stdin.flush()
        header = self._cat_file.stdout.readline().split()
        if len(header) != 3:
            raise GitError("cat-file", self.root, f"cannot read the object {blob.id}")
        content: bytes = self._cat_file.stdout.read(int(header[2]))
        self._cat_file.stdout.read(1)
        return content

    @cached_property
    def _cat_file(self) -> Any:
        return self._git.cat_file("--batch", istream=subprocess.PIPE, as_process=True)

    def committed(self, path: str) -> bytes:
        """Read a file as it is in the last commit. A missing file reads as empty."""
        return self.content(self.tree("HEAD", path).get(path))

    def log(self, tip: str = "HEAD", *, limit: int | None = None, containing: str | None = None) -> list[PastCommit]:
        """List a history's commits, children first, or only those whose message contains some text."""
        options = ["--topo-order"] if limit is None else [f"--max-count={limit}"]
        if containing:
            options += ["--fixed-strings", f"--grep={containing}"]  # The flag overrides the user's grep.patternType.
        output = self._run(self._git.log, "-z", "--format=%H %at %B", *options, "--end-of-options", tip, "--")
        rows = (row.split(" ", 2) for row in output.split("\0") if row)
        return [PastCommit(id, int(seconds or 0), message) for id, seconds, message in rows]

    def messages(self, tip: str, limit: int) -> str:
        """Join the messages of a history's last commits. Empty if there is no such commit."""
        try:
            return "\n".join(commit.message for commit in self.log(tip, limit=limit))
        except GitError:
            return ""

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Whether `older` is `newer` or part of its history."""
        return self._try(self._git.merge_base, "--is-ancestor", older, newer) is not None

    def merge_base(self, ours: str, theirs: str) -> str | None:
        """Return the last commit that two histories share, or None."""
        return self._try(self._git.merge_base, ours, theirs)

    def changed_paths(self, older: str, newer: str, *paths: str) -> list[str] | None:
        """List the files that differ between two commits. None if either commit is missing."""
        listing = self._try(self._git.diff_tree, "-r", "-z", "--name-only", older, newer, "--", *paths)
        return None if listing is None else listing.split("\0")[:-1]

    def lines_with(self, text: str, commit: str, *paths: str) -> list[bytes]:
        """Find the lines that hold a text, in a commit's files."""
        options = ("-h", "-a", "--no-line-number", "--no-column", "--no-color", "--fixed-strings", "-e", text)
        return os.fsencode(self._try(self._git.grep, *options, commit, "--", *paths) or "").split(b"\n")

    def authors(self, path: str) -> dict[str, Author]:
        """Map each committed line of a file to who last wrote it, and when."""
        found, name, at = {}, "", datetime.now(UTC)
        if path not in self.tree("HEAD", path):
            return {}
        options = ("--no-textconv", "--no-ignore-revs-file", "--line-porcelain")
        try:
            blame = self._run(self._git.blame, *options, "HEAD", "--", path)
        except GitError as error:
            logger.warning("New lines of %s are dated by when it was saved, since %s", path, error)
            return {}
        for row in blame.split("\n"):
            if row.startswith("author "):
                name = row.removeprefix("author ")
            elif row.startswith("author-time "):
                at = datetime.fromtimestamp(int(row.split()[1]), UTC).astimezone()
            elif row.startswith("\t"):
                found[row.strip()] = Author(name, at)
        return found

    def user(self) -> str:
        """Return the user's git identity, as `name <email>`."""
        identity = self._try(self._git(c="user.useConfigOnly=true").var, "GIT_AUTHOR_IDENT")
        return identity.rsplit(" ", 2)[0] if identity else "user <user@localhost>"

    def last_own_commit(self, tip: str) -> str | None:
        """Return the latest commit in a history that memctl made, or None."""
        return self._try(self._git.rev_list, "-1", "--fixed-strings", f"--committer={MEMCTL}", tip, "--") or None

    def last_changed(self, tip: str, path: str) -> datetime:
        """Return the time of the latest commit in a history that changed a file."""
        seconds = self._run(self._git.log, "-1", "--format=%at", tip, "--", path)
        return datetime.fromtimestamp(int(seconds or 0), UTC).astimezone()

    def may_follow(self, name: str, target: Path) -> bool:
        """Whether a symbolic link is safe to follow: one that came with a commit is not, unless the user allows it."""
        if str(target) in (self._try(self._git.config, "--local", "--get-all", "memctl.follow") or "").split("\n"):
            return True
        on_the_way = {name, *map(str, Path(name).parents)}
        committed = self.tree("HEAD", name.split("/")[0])
        return not any(path in on_the_way and blob.mode == _LINK_MODE for path, blob in committed.items())

    # Writing

    def commit(
        self, files: Iterable[tuple[str, bytes | None]], message: str, author: str, merged: str | None
    ) -> str | None:
        """Commit just these files, None being a deletion, and return the commit before. What is staged stays out."""
        head = self.head()
        parents = [parent for parent in (head, merged) if parent]
        header = f"commit {self.branch()}\nauthor {signed_now(author)}\ncommitter {signed_now(MEMCTL)}\n"

        def stream() -> Iterable[bytes]:
            yield os.fsencode(header) + data_block(message.encode())
            yield "".join(f"{word} {id}\n" for word, id in zip(("from", "merge"), parents, strict=False)).encode()
            for path, content in files:
                quoted = os.fsencode(json.dumps(path, ensure_ascii=False))
                if content is None:
                    yield b"D %b\n" % quoted
                else:
                    yield b"M %b inline %b\n%b" % (self.mode(path).encode(), quoted, data_block(content))

        # Without --depth, each file is tried as a delta of the unrelated one before it.
        self.import_stream(stream(), "--depth=0")
        return head

    def import_stream(self, commands: Iterable[bytes], *options: str) -> None:
        """Run fast-import. If the stream is cut short, no ref moves."""
        stream = chain([b"feature done\n"], commands, [b"done\n"])
        self._run(self._git(c="core.compression=1").fast_import, "--quiet", *options, stdin=stream)

    def mode(self, path: str) -> str:
        """Keep the executable bit of a skill's script. Some file systems set it on every file, so ours never get it."""
        is_program = not path.endswith((".md", ".jsonl", ".toml", "cursor")) and os.access(self.root / path, os.X_OK)
        return "100755" if is_program else "100644"

    def commit_tree(self, source: str, parents: list[str], message: str) -> str:
        """Make a commit with the files of the commit `source`, and return its id. No branch moves."""
        options = [word for parent in parents for word in ("-p", parent)]
        command = self._git(c=_IDENTITY).commit_tree
        return self._run(command, "--no-gpg-sign", f"{source}^{{tree}}", *options, "-m", message)

    def set_ref(self, ref: str, commit: str) -> None:
        """Point a ref at a commit. With HEAD that is the current branch, and the files and git's index stay."""
        self._run(self._git.update_ref, ref, commit)

    def delete_refs(self, *prefixes: str) -> None:
        """Delete every ref under these prefixes."""
        for ref in self.refs(*prefixes):
            self._run(self._git.update_ref, "--no-deref", "-d", ref)

    def add_remote(self, name: str, address: str) -> None:
        """Save a remote in the repository's config."""
        self._run(self._git.remote, "add", "--", name, address)

    def stage_head(self, paths: list[str]) -> None:
        """Bring git's index in line with HEAD for these paths, so that the next plain commit does not revert them."""
        names = [os.fsencode(f"HEAD:{path}\n") for path in paths]
        blobs = self._run(self._git.cat_file, "--batch-check=%(objectname)", stdin=names).split("\n")
        found = {path: blob for path, blob in zip(paths, blobs, strict=False) if not blob.endswith(" missing")}
        rows = [f"{self.mode(path)} {blob}\t{path}\0" for path, blob in found.items()]
        if len(found) < len(paths):
            nothing = "0" * len(self.head() or "")
            rows += [f"0 {nothing}\t{path}\0" for path in paths if path not in found]
        self.lasting_locks()  # An editor's `git status` may hold the index for a moment.
        self._run(self._git.update_index, "-z", "--index-info", stdin=map(os.fsencode, rows))

    def has_many_loose_objects(self) -> bool:
        """Estimate from a sixteenth of git's folders whether there are enough loose objects to repack."""
        return 16 * len(list(self.folder.glob("objects/0?/*"))) >= _MANY_LOOSE_OBJECTS

    def tidy(self) -> None:
        """Repack if there are many loose objects. Plumbing commands never do so by themselves."""
        if self.has_many_loose_objects():
            self._try(self._git.repack, "-d", "-q")
        self._try(self._git.gc, "--auto", "--quiet")  # It joins the packs, once there are many of those.

    def prune(self) -> None:
        """Delete every object that no ref reaches."""
        self._run(self._git.reflog, "expire", "--expire=now", "--all")
        deadline = time.monotonic() + _GC_WAIT_SECONDS
        while True:
            try:
                self._run(self._git(c="gc.cruftPacks=false").gc, "--quiet", "--prune=now")
                return
            except GitError:
                # git refuses while another gc runs, such as the user's own.
                if not (self.folder / "gc.pid").exists() or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)


def signed_now(identity: str) -> str:
    """Add the present time to an identity, as a commit has it."""
    return f"{identity} {int(time.time())} {time.strftime('%z')}"


def data_block(content: bytes) -> bytes:
    """Format some content for a fast-import stream."""
    return b"data %d\n%b\n" % (len(content), content)
