"""Teaches a model the names of subjects, whatever its family. No describer is trained."""
