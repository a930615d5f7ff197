"""Cron, agent hooks and the MCP server."""
