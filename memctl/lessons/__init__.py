"""What a project's chats teach with no model: directions, pitfalls, everyday commands and decisions about files.

Each kind is noted turn by turn, as the index is written, and then gathered over the project into hints. No I/O.
"""
