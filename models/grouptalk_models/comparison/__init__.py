"""Compares a new version with the one that it would replace, whatever their families."""
