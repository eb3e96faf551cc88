"""Captioning many photos: finding them, their outputs, and resuming."""
