"""The FastAPI gateway and its web page."""
