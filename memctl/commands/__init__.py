"""The commands that need no package of their own. Each reads, and hands any `Change` it wants to the store."""
