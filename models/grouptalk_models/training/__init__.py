"""The training loop and GroupTalk's algorithm."""
