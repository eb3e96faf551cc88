"""Bytes to pixels. Training and serving decode through the same code."""

from grouptalk.images.decode import IMAGE_SIZE, ImageSource, Photo, decode_image
from grouptalk.images.formats import IMAGE_SUFFIXES

__all__ = ["IMAGE_SIZE", "IMAGE_SUFFIXES", "ImageSource", "Photo", "decode_image"]
