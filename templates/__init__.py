"""Prompts and starter files."""
