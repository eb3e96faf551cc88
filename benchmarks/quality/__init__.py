"""Measures the shipped models, for their model cards."""
