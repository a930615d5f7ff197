"""The lines of memory that name a file which their project has deleted."""

from collections.abc import Iterable
from functools import cache

from memctl.projects import Projects
from memctl.records.facts import Fact
from memctl.repository import UserRepository
from memctl.repository.gone_files import GoneFiles
from memctl.store import Store

_DEPTH = 10_000  # Commits.


def files_gone_from(store: Store, facts: Iterable[Fact]) -> dict[str, list[str]]:
    """List those files by the fact's id. A project that has no repository on this machine is passed over."""
    projects = Projects(store)

    @cache
    def gone_in(project: str | None) -> GoneFiles | None:
        top = projects.main_checkout(project) if project else None
        return GoneFiles(UserRepository(top), _DEPTH) if top else None

    return {fact.id: files for fact in facts if (gone := gone_in(fact.project)) and (files := gone.named_in(fact.text))}
