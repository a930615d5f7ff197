"""Long-term memory for AI agents, as plain files in git.

    with memctl.Memory.open() as memory:
        memory.pack("the deploy window", budget=500)

Each command is also a function, which opens the workspace for that one call: `memctl.pack("the deploy window")`.
"""

# Everything is imported on first use, even `typing`, because every command and hook starts here.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memctl.api import Memory
    from memctl.api.functions import (
        accept,
        compact_history,
        connect,
        consolidate,
        doctor,
        dream,
        forget,
        init,
        log,
        pack,
        pin,
        remember,
        schedule,
        search,
        show,
        status,
        sync,
        undo,
        unpin,
        used,
        why,
    )
    from memctl.base.errors import MemctlError
    from memctl.compression import compress

__version__ = "0.3.0"
__all__ = [
    "MemctlError",
    "Memory",
    "accept",
    "compact_history",
    "compress",
    "connect",
    "consolidate",
    "doctor",
    "dream",
    "forget",
    "init",
    "log",
    "pack",
    "pin",
    "remember",
    "schedule",
    "search",
    "show",
    "status",
    "sync",
    "undo",
    "unpin",
    "used",
    "why",
]
_MODULES = {"MemctlError": "base.errors", "Memory": "api", "compress": "compression"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'memctl' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"memctl.{_MODULES.get(name, 'api.functions')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
