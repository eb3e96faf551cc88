"""Reproduces both papers on Flickr8k and writes docs/results.md."""
