"""The subjects that a bundle knows, each with the vectors of its photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grouptalk.bundles import Bundle
from grouptalk.families.manifest import SUBJECTS, SubjectEntry
from grouptalk.subjects.recognition import Floats, Recogniser
from grouptalk_models.training.manifests import write_manifest


@dataclass(frozen=True)
class Subject:
    name: str
    nouns: list[str]
    photos: Floats  # (photos, dim)


@dataclass(frozen=True)
class Roster:
    subjects: Sequence[Subject]
    mean: Floats
    nuisances: Floats

    @classmethod
    def of(cls, bundle: Bundle) -> "Roster | None":
        if not (recogniser := bundle.load_recogniser()):
            return None
        entries = bundle.manifest.subjects
        photos = np.split(recogniser.photos, np.cumsum([entry.photos for entry in entries])[:-1])
        subjects = [Subject(entry.name, entry.nouns, own) for entry, own in zip(entries, photos, strict=True)]
        return cls(subjects, recogniser.mean, recogniser.nuisances)

    def joined_by(self, subjects: Sequence[Subject]) -> "Roster":
        """A name that is taught again, in any letter case, replaces the earlier one."""
        by_name = {subject.name.casefold(): subject for subject in (*self.subjects, *subjects)}
        return Roster(list(by_name.values()), self.mean, self.nuisances)

    def names_for(self, vectors: Floats) -> list[str | None]:
        found = self._recogniser().recognise(vectors)
        return [None if number is None else self.subjects[number].name for number in found]

    def add_to(self, bundle: Bundle) -> Bundle:
        """For a bundle that is not published yet."""
        self._recogniser().save(bundle.path / SUBJECTS)
        entries = [SubjectEntry(name=s.name, nouns=s.nouns, photos=len(s.photos)) for s in self.subjects]
        return write_manifest(bundle.path, bundle.manifest.model_copy(update={"subjects": entries}))

    def _recogniser(self) -> Recogniser:
        return Recogniser.fit([subject.photos for subject in self.subjects], self.mean, self.nuisances)


def keep_subjects(bundle: Bundle, base: Bundle | None) -> Bundle:
    """A job on captions changes no picture's vector, so its base's names still hold."""
    roster = Roster.of(base) if base else None
    return roster.add_to(bundle) if roster else bundle
