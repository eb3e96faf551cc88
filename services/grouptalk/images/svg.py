"""Draws an SVG in a process of its own: a few lines can ask for any amount of time and memory."""

import subprocess
import sys
import threading
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageFont
from PIL.PngImagePlugin import PngImageFile

from grouptalk.errors import LimitExceeded, UnreadableImage
from grouptalk.images import svg_process
from grouptalk.images.formats import unsupported

_SIDE = 1024
_MAX_SECONDS = 20
_LEAST_MEMORY = 2**27  # what the canvas and a few filters need
_ONE_DRAWING = threading.Lock()  # so that peak memory does not grow with the number of threads


def draw(data: bytes, size: int, memory: int) -> tuple[Image.Image, bool]:
    """The drawing, and whether it links to pictures, which are left out."""
    with _ONE_DRAWING, TemporaryDirectory() as folder:
        # Pillow's own font, so that text shows on a host that has none.
        font = Path(folder, "font.ttf")
        font.write_bytes(ImageFont.load_default().font_bytes)  # type: ignore[union-attr]
        numbers = (max(_SIDE, size), max(memory, _LEAST_MEMORY), _MAX_SECONDS)
        command = [sys.executable, "-P", svg_process.__file__, str(font), *map(str, numbers)]
        try:
            done = subprocess.run(command, input=data, capture_output=True, timeout=_MAX_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise LimitExceeded(f"The SVG takes over {_MAX_SECONDS} seconds to draw. Send a PNG.") from error
    if done.returncode == svg_process.INVALID:
        raise ValueError(done.stdout.decode(errors="replace"))
    if done.returncode == svg_process.UNSUPPORTED:
        raise unsupported(done.stdout.decode())
    if done.returncode not in (0, svg_process.LINKS_LEFT_OUT):
        raise LimitExceeded(
            "The SVG is too complex to draw within the limits. Send a PNG, or raise GROUPTALK_MAX_PIXELS."
        )
    image = PngImageFile(BytesIO(done.stdout))
    if image.getbbox() is None:
        raise UnreadableImage("The SVG shows nothing without scripts, animation or linked files. Send a PNG.")
    return image, done.returncode == svg_process.LINKS_LEFT_OUT
