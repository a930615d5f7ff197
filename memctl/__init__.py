"""Long-term memory for AI agents, as plain files in git. See `memctl.api` for what the functions have in common."""

# Everything is imported on first use, even `typing`, because every command and hook starts here.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memctl.api import compact_history, consolidate, dream, init, pack, remember, search, show, used, why
    from memctl.errors import MemctlError
    from memctl.jobs.compress import compress

__version__ = "0.1.0"
__all__ = [
    "MemctlError",
    "compact_history",
    "compress",
    "consolidate",
    "dream",
    "init",
    "pack",
    "remember",
    "search",
    "show",
    "used",
    "why",
]
_HOMES = {"MemctlError": "errors", "compress": "jobs.compress"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'memctl' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"memctl.{_HOMES.get(name, 'api')}"), name)
