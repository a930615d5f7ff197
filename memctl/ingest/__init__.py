"""From files to stored messages and history entries: what `consolidate` does."""
