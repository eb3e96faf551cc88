"""Captioning many photos: finding them, the places that captions go to, and resuming."""
