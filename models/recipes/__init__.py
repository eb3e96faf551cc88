"""The recipes that build the shipped models."""
