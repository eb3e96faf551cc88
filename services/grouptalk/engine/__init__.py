"""The one pipeline from a picture to its captions."""
