"""A model bundle: a folder that never changes once written and needs no other bundle."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from grouptalk.errors import InvalidBundle
from grouptalk.families.base import Model
from grouptalk.families.manifest import FORMAT_VERSION, SUBJECTS, WEIGHTS, EncoderEntry, Manifest
from grouptalk.families.registry import FAMILIES
from grouptalk.hashing import sha256_of
from grouptalk.settings import Settings
from grouptalk.subjects.recognition import Recogniser

MANIFEST = "manifest.json"

FamilyManifest = TypeVar("FamilyManifest", bound=Manifest)


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    digest: str  # of the manifest, which holds the hash of every other file

    @classmethod
    def open(cls, path: Path, digest: str | None = None) -> Self:
        """The one way to a bundle, since damaged weights would load and write nonsense.

        `digest` is the one that the bundle had when it was stored, and vouches for the manifest itself.
        """
        bundle = cls(path, *read_manifest(path))
        if digest not in (None, bundle.digest):
            raise _damaged(MANIFEST)
        _check_encoder(bundle.manifest.encoder)
        bundle._check_files()
        return bundle

    @property
    def encoder_weights(self) -> Path | None:
        name = self.manifest.encoder.weights
        return self.path / name if name else None

    def manifest_as(self, kind: type[FamilyManifest]) -> FamilyManifest:
        """For code that works with one family alone."""
        if not isinstance(self.manifest, kind):
            raise InvalidBundle(f"This cannot be done with a model of the {self.manifest.family} family.")
        return self.manifest

    def load_model(self, settings: Settings) -> Model[Any]:
        model: Model[Any] = resolve_name(FAMILIES[self.manifest.family].model)(
            self.path, self.manifest, settings
        )
        return model

    def load_recogniser(self) -> Recogniser | None:
        photos = [subject.photos for subject in self.manifest.subjects]
        return Recogniser.load(self.path / SUBJECTS, photos) if photos else None

    def _check_files(self) -> None:
        """Check that every file is whole, and that no graph reads data from outside the bundle."""
        from grouptalk.bundles.external_data import check_external_data

        subjects = [SUBJECTS] if self.manifest.subjects else []
        for name in (*self.manifest.data_files(), *self.manifest.graph_files(), *subjects):
            if name not in self.manifest.files:
                raise InvalidBundle(f"The bundle's manifest does not list {name}.")
        for name, expected in self.manifest.files.items():
            file = self.path / name
            if not file.is_file():
                raise InvalidBundle(f"The bundle lacks {name}. Copy or import it again.")
            if sha256_of(file) != expected:
                raise _damaged(name)
        for name in self.manifest.graph_files():
            check_external_data(self.path / name, allowed=WEIGHTS)


def read_manifest(path: Path) -> tuple[Manifest, str]:
    """A bundle's manifest and digest, to describe it by. No other file is read or checked."""
    try:
        raw = (path / MANIFEST).read_bytes()
        fields = json.loads(raw)
        version = fields["format_version"]
        if version not in range(1, FORMAT_VERSION + 1):
            raise InvalidBundle(
                f"The bundle has format version {version!r}, and this release reads versions up to "
                f"{FORMAT_VERSION}. Upgrade GroupTalk."
            )
        family = "lstm" if version == 1 else fields["family"]
        if family not in FAMILIES:
            raise InvalidBundle(
                f"The bundle's family is {family!r}, and this release knows {', '.join(FAMILIES)}. "
                "Upgrade GroupTalk."
            )
        manifest = resolve_name(FAMILIES[family].manifest).model_validate(fields)
    except OSError as error:
        raise InvalidBundle(f"Not a model bundle: {MANIFEST} cannot be read ({error.strerror}).") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InvalidBundle(f"The bundle's {MANIFEST} is wrong at {where}: {first['msg']}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InvalidBundle(f"The bundle's {MANIFEST} is not a GroupTalk manifest.") from error
    return manifest, hashlib.sha256(raw).hexdigest()


def _check_encoder(entry: EncoderEntry) -> None:
    """Features from other weights, or of pixels prepared another way, have the right shape and mislead."""
    from grouptalk.encoders.specs import ENCODERS  # its package imports ONNX Runtime

    spec = ENCODERS.get(entry.name)
    if spec is None:
        raise InvalidBundle(
            f"The bundle's encoder is {entry.name[:80]!r}, and this release knows {', '.join(ENCODERS)}. "
            "Upgrade GroupTalk."
        )
    for field in ("source", "preprocessing"):
        theirs, ours = getattr(entry, field), getattr(spec, field)
        if theirs != ours:
            raise InvalidBundle(
                f"The bundle's encoder has the {field} {theirs[:200]!r}, but in this release {spec.name} has "
                f"{ours!r}. Use the release that made the model, or train it again."
            )


def _damaged(name: str) -> InvalidBundle:
    return InvalidBundle(f"The bundle's {name} is damaged: its hash differs. Copy it again.")
