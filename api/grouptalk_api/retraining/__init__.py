"""The routes for datasets, jobs and models."""
