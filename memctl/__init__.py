"""Long-term memory for AI agents, as plain files in git."""

__version__ = "0.1.0"
