"""A model bundle: a folder that never changes once written and needs no other bundle."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from grouptalk.bundles.manifest import FORMAT_VERSION, Manifest
from grouptalk.errors import InvalidBundle

MANIFEST = "manifest.json"
VOCABULARY = "vocabulary.json"
WEIGHTS = "weights.safetensors"
ANCHORS = "anchors.safetensors"
RANKER = "ranker.onnx"
READER = "reader.onnx"
TEAM = "team.onnx"  # every describer's graph in one, which is what serving runs
ENCODER_WEIGHTS = "encoder.safetensors"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    digest: str  # of the manifest, which holds the hash of every other file

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the manifest alone; `verify` checks the rest."""
        try:
            raw = (path / MANIFEST).read_bytes()
            fields = json.loads(raw)
            version = fields["format_version"]
            if version != FORMAT_VERSION:
                raise InvalidBundle(
                    f"The bundle has format version {version!r}, and this release reads version "
                    f"{FORMAT_VERSION}. Upgrade GroupTalk."
                )
            manifest = Manifest.model_validate(fields)
        except OSError as error:
            raise InvalidBundle(
                f"Not a model bundle: {MANIFEST} cannot be read ({error.strerror})."
            ) from error
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise InvalidBundle(f"The bundle's {MANIFEST} is wrong at {where}: {first['msg']}.") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InvalidBundle(f"The bundle's {MANIFEST} is not a GroupTalk manifest.") from error
        return cls(path, manifest, hashlib.sha256(raw).hexdigest())

    @property
    def encoder_weights(self) -> Path | None:
        name = self.manifest.encoder.weights
        return self.path / name if name else None

    @property
    def graph_files(self) -> list[str]:
        return [READER, RANKER, TEAM, *(describer.file for describer in self.manifest.describers)]

    def verify(self) -> None:
        """Check that every file is whole, and that no graph reads data from outside the bundle."""
        from grouptalk.bundles.external_data import check_external_data

        needed = [VOCABULARY, WEIGHTS, ANCHORS, *self.graph_files, self.manifest.encoder.weights]
        for name in filter(None, needed):
            if name not in self.manifest.files:
                raise InvalidBundle(f"The bundle's manifest does not list {name}.")
        for name, expected in self.manifest.files.items():
            file = self.path / name
            if not file.is_file():
                raise InvalidBundle(f"The bundle lacks {name}. Copy or import it again.")
            if sha256_of(file) != expected:
                raise InvalidBundle(f"The bundle's {name} is damaged: its hash differs. Copy it again.")
        for name in self.graph_files:
            check_external_data(self.path / name, allowed=WEIGHTS)
