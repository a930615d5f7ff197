"""Readers for agents' logs, chat exports and notes. `registry` lists them and picks one by content."""
