"""What the commands do. A job reads, and hands each `Change` it wants to the store."""
