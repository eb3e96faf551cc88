"""Folders of small photos, cut from scikit-image's public-domain ones."""

from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw
from skimage import data

CAPTIONS = {
    "chelsea": "A tabby cat looks at the camera.",
    "coffee": "A cup of espresso on a saucer.",
    "astronaut": "An astronaut smiles beside a flag.",
    "rocket": "A rocket stands on a launch pad.",
}


@cache
def _source(name: str) -> Image.Image:
    return Image.fromarray(getattr(data, name)())


def save_photo(path: Path, number: int = 0, format: str | None = None) -> Path:
    """Each `number` gives another view of one of the four subjects; 0 to 3 show them whole."""
    source = _source(list(CAPTIONS)[number % len(CAPTIONS)])
    view = number // len(CAPTIONS)
    left, top = source.width * (view * 7 % 19) / 50, source.height * (view * 5 % 17) / 50
    photo = source.crop((left, top, source.width, source.height))
    photo.thumbnail((320, 320))
    path.parent.mkdir(parents=True, exist_ok=True)
    photo.save(path, format)
    return path


def save_dataset(folder: Path, images: int = 16) -> Path:
    """Photos and a captions.csv that also names one photo that is missing, on its last line."""
    rows = ["image,caption"]
    for number in range(images):
        save_photo(folder / "images" / f"{number}.jpg", number)
        rows.append(f"images/{number}.jpg,{list(CAPTIONS.values())[number % len(CAPTIONS)]}")
    (folder / "captions.csv").write_text("\n".join([*rows, "<b>lost</b>.jpg,A photo that is not here."]))
    return folder


def save_chart(path: Path) -> Path:
    """A pie chart, which the model `fast` knows that it cannot describe."""
    chart = Image.new("RGB", (400, 300), "white")
    draw = ImageDraw.Draw(chart)
    for row, (start, end, colour) in enumerate(
        [(0, 130, "steelblue"), (130, 250, "orange"), (250, 360, "green")]
    ):
        draw.pieslice((30, 50, 250, 270), start, end, colour)
        draw.text((290, 100 + 30 * row), f"Region {row}: {end - start}", "black")
    draw.text((120, 15), "Sales by region", "black")
    chart.save(path)
    return path


def best(outcome) -> str:
    """The first caption that `grouptalk caption --json` printed."""
    return outcome.lines[0]["captions"][0]["text"]
