"""Sheets for blind reading: pictures with everyone's captions shuffled, and the verdicts that come back."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from grouptalk.images import decode_image

VERDICTS = ("usable", "vague", "false", "broken")
KEYWORD = "keyword: "
_PER_SHEET, _SIDE, _MARGIN = 4, 640, 36

INSTRUCTIONS = """\
Each sheet is a picture file with up to four numbered pictures, and a text file with their captions, shuffled.
Look at each picture, and judge each caption by itself. Write `sheet-NN.verdicts` beside the sheet, with one
line for each caption, such as `12.3 usable`.

false   It says anything that is wrong, however small: a thing that is not there, or a wrong name, colour,
        count, action, place, viewpoint or quotation. Or it states what the picture gives no grounds for.
broken  It is cut off, loops, or is not sound English.
vague   All of it is true, but someone who cannot see the picture would not learn what it mainly shows.
usable  All of it is true, and it says what the picture mainly shows.

A line such as `12.8 keyword: pug` is a search word. It is `false` if the picture does not show that, `usable`
if it names the picture's main subject, and `vague` if it is true of something else in the picture.

A text file may end with sets of captions, such as `12.A: 3 1 7 4 2`. After the verdicts, write for each set
those of its captions that state a true fact which none of the set's other captions states: `12.A 3 7`, or
`12.A` alone for none. Other words for the same fact are no new fact.
"""


def write_sheets(
    folder: Path, pictures: Sequence[Path], texts: Sequence[Sequence[Sequence[str]]]
) -> dict[str, list[str]]:
    """`texts[p]` holds sets of captions for picture p. Returns the captions that each item stands for."""
    folder.mkdir(parents=True)
    (folder / "README.txt").write_text(INSTRUCTIONS, encoding="utf-8")
    shuffler, items = random.Random(0), {}
    for number, start in enumerate(range(0, len(pictures), _PER_SHEET)):
        shown, lines, set_lines = range(len(pictures))[start : start + _PER_SHEET], [], []
        for picture in shown:
            captions = sorted({text for one in texts[picture] for text in one})
            shuffler.shuffle(captions)
            items |= {f"{picture}.{index}": [text] for index, text in enumerate(captions)}
            lines += [*(f"{picture}.{index} {text}" for index, text in enumerate(captions)), ""]
            sets = [one for one in texts[picture] if len(one) > 1]
            for letter, one in zip("ABCDEFGH", shuffler.sample(sets, len(sets)), strict=False):
                items[f"{picture}.{letter}"] = list(one)
                set_lines.append(
                    f"{picture}.{letter}: {' '.join(map(str, sorted(map(captions.index, one))))}"
                )
        (folder / f"sheet-{number:02}.txt").write_text("\n".join([*lines, *set_lines, ""]), encoding="utf-8")
        _draw({picture: pictures[picture] for picture in shown}).save(folder / f"sheet-{number:02}.png")
    return items


def read_verdicts(folder: Path, items: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """What the reader wrote after each item. Raises ValueError unless every one has a proper answer."""
    answers = {}
    for file in sorted(folder.glob("*.verdicts")):
        for item, *answer in filter(None, map(str.split, file.read_text(encoding="utf-8-sig").splitlines())):
            item = item.removesuffix(":")
            is_verdict = len(answer) == 1 and answer[0] in VERDICTS
            is_list = all(f"{item.partition('.')[0]}.{index}" in items for index in answer)
            if item not in items or not (is_verdict if item[-1].isdigit() else is_list):
                raise ValueError(
                    f"{file.name} has a line that README.txt does not allow: {item} {' '.join(answer)}"
                )
            answers[item] = answer
    if missing := [item for item in items if item not in answers]:
        raise ValueError(f"{len(missing)} items have no verdict yet, such as {missing[0]}.")
    return answers


def _draw(pictures: Mapping[int, Path]) -> Image.Image:
    cell = _SIDE + _MARGIN
    sheet = Image.new("RGB", (2 * cell, 2 * cell), "gray")
    for index, (number, file) in enumerate(pictures.items()):
        photo, left, top = decode_image(file, size=_SIDE), index % 2 * cell, index // 2 * cell
        scale = _SIDE / max(photo.width, photo.height)
        size = (round(photo.width * scale), round(photo.height * scale))
        sheet.paste(
            Image.fromarray(photo.pixels).resize(size, Image.Resampling.LANCZOS), (left, top + _MARGIN)
        )
        ImageDraw.Draw(sheet).text((left + 4, top + 2), str(number), "yellow", ImageFont.load_default(28))
    return sheet
