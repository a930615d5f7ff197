"""The lines of memory that name a file which their project has deleted."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from memctl.projects import Projects
from memctl.records.facts import Fact
from memctl.repository import RepositoryError, UserRepository
from memctl.repository.gone_files import gone_files
from memctl.store import Store

_DEPTH = 10_000  # Commits.


def files_gone_from(store: Store, facts: Iterable[Fact]) -> dict[str, list[str]]:
    """List those files by the fact's id. A project that has no repository on this machine is passed over."""
    projects = Projects(store)
    found: dict[str, list[str]] = {}
    texts: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for fact in facts:
        texts[projects.aliased(fact.project or "")][fact.id] = fact.text
    tops = {projects.aliased(one.project): one.main for one in projects.remembered() if Path(one.main, ".git").exists()}
    for project in texts.keys() & tops.keys():
        with suppress(RepositoryError):
            found |= gone_files(UserRepository(tops[project]), texts[project], _DEPTH) if tops[project] else {}
    return found
