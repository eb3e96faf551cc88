"""A dataset without captions, in which each folder is a name and holds pictures of it."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from grouptalk.datasets.captions import tidy_caption
from grouptalk.datasets.collect import Entry
from grouptalk.datasets.dataset import Example
from grouptalk.datasets.files import FileIndex, has_image_suffix
from grouptalk.datasets.problems import ProblemLog, quoted
from grouptalk.datasets.splits import implied_splits, split_named
from grouptalk.subjects import MAX_NAME_CHARS, MIN_PHOTOS, is_name

# Folders that only sort one subject's pictures: Rex/photos, Rex/2024-05, Rex/DCIM/100CANON.
_SORTING = re.compile(
    r"(?i:images?|photos?|pictures?|pics|imgs?|jpe?gs?|dcim)|(?:19|20)\d\d(?:[-_. ]\d\d?){0,2}|\d{3}[A-Z_]{5}"
)


class SubjectFolders:
    def __init__(self, files: FileIndex, problems: ProblemLog) -> None:
        self.entries: dict[str, Entry] = {}  # the pictures that have a name, which is their `group`
        self._problems = problems
        by_folder = defaultdict(list)
        for image in filter(has_image_suffix, files.names):
            by_folder[posixpath.dirname(image)].append(image)
        self._sizes = {folder: len(images) for folder, images in by_folder.items()}
        self._top = posixpath.commonpath(by_folder) if by_folder else ""
        self._splits = implied_splits(f"{folder}/" for folder in by_folder)
        if not {"dev", "test"} & {*self._splits.values()} or len({*self._splits.values()}) == 1:
            self._splits = {}

        homes = {folder: self._home_of(folder) for folder in by_folder}
        # Beside other names' folders, the enclosing one is the dataset's own: pets/stray.jpg, pets/Rex/.
        encloses = len({*homes.values()}) > 1
        spellings: dict[str, str] = {}
        for folder, images in by_folder.items():
            home = homes[folder]
            name = tidy_caption(unicodedata.normalize("NFC", posixpath.basename(home)))
            if not home or (encloses and home == self._top):
                for image in images:
                    problems.add(
                        "no_name", image, None, "Put the picture in a folder with its subject's name."
                    )
            elif not is_name(name):
                message = f"A name is up to {MAX_NAME_CHARS} printable characters, with a letter or a digit."
                problems.add("bad_name", home, None, f"{message} Rename the folder.")
            else:
                name, split = spellings.setdefault(name.casefold(), name), self._splits.get(f"{folder}/")
                self.entries |= {image: Entry(image, None, split=split, group=name) for image in images}

    def examples(self, images: Sequence[str], copy_of: Mapping[str, str]) -> list[Example]:
        """`images` are those that decode. A name with too few different ones is left out."""
        names_of = defaultdict(set)
        for image in images:
            names_of[copy_of.get(image, image)].add(self.entries[image].group)
        examples = []
        for image in images:
            entry = self.entries[image]
            if len(names_of[copy_of.get(image, image)]) > 1:
                message = "The same picture is in another name's folder. Use pictures of one subject alone."
                self._problems.add("conflicting_name", image, None, message)
            else:
                examples.append(Example(image, (), entry.split, subject=entry.group))
        photos = {(e.subject, copy_of.get(e.image, e.image)) for e in examples if e.split != "test"}
        counts = Counter(name for name, _ in photos)
        for name, image in {entry.group: image for image, entry in self.entries.items()}.items():
            if counts[name] < MIN_PHOTOS:
                message = (
                    f"{quoted(str(name))} needs {MIN_PHOTOS} different pictures to learn from, and has "
                    f"{counts[name]}. Add some."
                )
                self._problems.add("too_few_pictures", posixpath.dirname(image), None, message)
        return [example for example in examples if counts[example.subject] >= MIN_PHOTOS]

    def _home_of(self, folder: str) -> str:
        """The folder that gives the name: `pets/Rex` for `pets/Rex/2024`, and for a subfolder of Rex's."""
        home = folder
        while "/" in home and self._only_sorts(home, folder):
            home = posixpath.dirname(home)
        above = posixpath.dirname(home)
        while len(above) > len(self._top):
            if self._sizes.get(above, 0) >= MIN_PHOTOS and not self._only_sorts(above, folder):
                home = above
            above = posixpath.dirname(above)
        return "" if self._only_sorts(home, folder) else home

    def _only_sorts(self, part: str, folder: str) -> bool:
        name = posixpath.basename(part)
        return bool(_SORTING.fullmatch(name) or (split_named(name) and self._splits.get(f"{folder}/")))
