"""Finds an encoder's weights: in the user's folder, in the cache, or on Hugging Face."""

from pathlib import Path

from grouptalk.encoders.cache import ensure
from grouptalk.encoders.specs import TEXT_SUFFIX, HubFile, find_spec
from grouptalk.errors import EncoderUnavailable
from grouptalk.hashing import sha256_of
from grouptalk.settings import Settings


def encoder_weights(name: str, settings: Settings) -> Path:
    """A checked safetensors file, downloaded if need be. The CNNs' tensors have torchvision's names."""
    return _find(find_spec(name).hub_file, settings, f"{name}.safetensors", f"{name}/model.safetensors")


def text_weights(name: str, settings: Settings) -> Path:
    spec = find_spec(name)
    if spec.text is None or spec.text.weights == spec.hub_file:
        return encoder_weights(name, settings)
    if settings.encoder_dir and spec.text.weights:
        whole = settings.encoder_dir / f"{name}.safetensors"
        if whole.is_file() and digest_of(whole) == spec.text.weights.sha256:  # as published, with both halves
            return whole
    return _find(spec.text.weights, settings, f"{name}{TEXT_SUFFIX}.safetensors", f"{name}/model.safetensors")


def tokenizer_file(name: str, settings: Settings) -> Path:
    text = find_spec(name).text
    file = text.tokenizer if text else None
    published = file.name if file else "tokenizer.json"
    return _find(file, settings, f"{name}-{published}", f"{name}/{published}")


def _find(file: HubFile | None, settings: Settings, name: str, name_as_cloned: str) -> Path:
    folder = settings.encoder_dir
    supplied = next((folder / n for n in (name, name_as_cloned) if folder and (folder / n).is_file()), None)
    if file is None:
        if supplied is None:
            raise EncoderUnavailable(
                f"GroupTalk does not download {Path(name).stem}. Save it as {name}, "
                "and set GROUPTALK_ENCODER_DIR to the folder that holds it."
            )
        return supplied
    if supplied is None:
        return ensure(
            settings.cache / "encoders" / name,
            is_whole=lambda path: sha256_of(path) == file.kept_sha256,
            make=lambda path: _download(file, path),
        )
    # Other weights of the same shape would load, and the captions would be nonsense.
    if digest_of(supplied) not in (file.sha256, file.kept_sha256):
        raise EncoderUnavailable(
            f"{supplied} is damaged, or is not {file.name} of {file.repository}@{file.revision}: its hash "
            "differs. Copy it again, or remove it to have it downloaded."
        )
    return supplied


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
            f"Cannot download the {target.stem} encoder: {error}. Try again, or supply the "
            f"file: save https://huggingface.co/{file.repository}/resolve/{file.revision}/{file.name} as "
            f"{target.name}, and set GROUPTALK_ENCODER_DIR to the folder that holds it."
        ) from error
