"""Finds an encoder's weights: in the user's folder, in the cache, or on Hugging Face."""

from pathlib import Path

from grouptalk.encoders.cache import ensure
from grouptalk.encoders.specs import EncoderSpec, HubFile, find_spec
from grouptalk.errors import EncoderUnavailable
from grouptalk.hashing import sha256_of
from grouptalk.settings import Settings


def encoder_weights(name: str, settings: Settings) -> Path:
    """A checked safetensors file, downloaded if need be. The CNNs' tensors have torchvision's names."""
    spec = find_spec(name)
    if supplied := _supplied_file(spec, settings):
        return supplied
    file = spec.hub_file
    if file is None:
        raise EncoderUnavailable(
            f"GroupTalk does not download {name}. Save torchvision's weights as {name}.safetensors, "
            "and set GROUPTALK_ENCODER_DIR to the folder that holds it."
        )
    return ensure(
        settings.cache / "encoders" / f"{name}.safetensors",
        is_whole=lambda path: sha256_of(path) == file.kept_sha256,
        make=lambda path: _download(file, path),
    )


def _supplied_file(spec: EncoderSpec, settings: Settings) -> Path | None:
    if settings.encoder_dir is None:
        return None
    candidates = [f"{spec.name}.safetensors", f"{spec.name}/model.safetensors"]
    path = next((p for name in candidates if (p := settings.encoder_dir / name).is_file()), None)
    file = spec.hub_file
    # Other weights of the same shape would load, and the captions would be nonsense.
    if path and file and digest_of(path) not in (file.sha256, file.kept_sha256):
        raise EncoderUnavailable(
            f"{path} is damaged, or is not {file.name} of {spec.source}: its hash differs. "
            "Copy it again, or remove it to have it downloaded."
        )
    return path


def digest_of(weights: Path) -> str:
    try:
        return sha256_of(weights)
    except OSError as error:
        raise EncoderUnavailable(
            f"Cannot read the encoder's weights, {weights}: {error.strerror}."
        ) from error


def _download(file: HubFile, target: Path) -> None:
    from grouptalk.encoders.download import DownloadFailed, download  # a warm start needs no HTTP client

    try:
        download(file, target)
    except DownloadFailed as error:
        raise EncoderUnavailable(
            f"Cannot download the {target.stem} encoder: {error}. Try again with a network, or supply the "
            f"file: save https://huggingface.co/{file.repository}/resolve/{file.revision}/{file.name} as "
            f"{target.name}, and set GROUPTALK_ENCODER_DIR to the folder that holds it."
        ) from error
