"""Agents' hooks and settings, the nightly run, and `doctor`, which looks at them all."""
