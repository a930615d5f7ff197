"""The files, git, the settings, and the transaction that is their only writer."""
