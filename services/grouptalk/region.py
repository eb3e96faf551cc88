"""The part of a picture that a caller asks about."""

import re
from typing import NamedTuple, Self

from grouptalk.errors import InvalidOptions

_FOUR_NUMBERS = re.compile(r" *\d{1,9}( *, *\d{1,9}){3} *")


class Region(NamedTuple):
    """In pixels of the upright picture, from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @classmethod
    def parse(cls, value: object) -> Self:
        """From `x,y,width,height`, or a list of the four. Raises ValueError."""
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        if not isinstance(text, str) or not _FOUR_NUMBERS.fullmatch(text):
            raise ValueError("give x,y,width,height as four whole numbers from 0, such as 40,0,300,200")
        region = cls(*map(int, text.split(",")))
        if not region.width or not region.height:
            raise ValueError("its width and height must be at least 1")
        return region

    def check_within(self, width: int, height: int) -> None:
        # Not clipped: a region that overhangs was most likely measured on a turned or larger copy.
        if self.x + self.width > width or self.y + self.height > height:
            raise InvalidOptions(
                f"The region {self} reaches outside the picture, which is {width}x{height} pixels when "
                "upright. Give x,y,width,height within it.",
                param="region",
            )
