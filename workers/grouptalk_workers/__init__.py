"""The Celery app and the supervision of training jobs."""
