"""The `grouptalk` command."""
