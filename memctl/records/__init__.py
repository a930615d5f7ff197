"""Messages, entries, events, their ids, and the fold that turns events into state. No I/O."""
