"""A picture as a small JPEG that any browser shows."""

from io import BytesIO

from PIL import Image

from grouptalk.images.decode import Photo


def thumbnail(photo: Photo) -> bytes:
    """In the original's proportions, and no larger than it or than `photo.pixels`."""
    scale = min(1, len(photo.pixels) / max(photo.width, photo.height))
    size = (max(1, round(photo.width * scale)), max(1, round(photo.height * scale)))
    jpeg = BytesIO()
    Image.fromarray(photo.pixels).resize(size).save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
