"""The best context that fits a budget."""

from memctl.index.scope import Scope
from memctl.jobs.pack.options import Pack, PackOptions
from memctl.jobs.pack.packing import pack

__all__ = ["Pack", "PackOptions", "Scope", "pack"]
