"""`Captioner`: a photo in, captions out."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from grouptalk.bundles.catalog import ResolvedModel, resolve_shipped
from grouptalk.engine.pipeline import Call, Pipeline
from grouptalk.images import ImageSource
from grouptalk.options import CaptionOptions
from grouptalk.results import CaptionResult, Outcome, only
from grouptalk.settings import Settings, cpu_quota


class Captioner:
    """One loaded model. Any number of threads may use it at once."""

    def __init__(self, model: ResolvedModel, settings: Settings) -> None:
        # The callers' threads may use every core, however few `settings.threads` gives each pass.
        self._pipeline = Pipeline(model, settings, threads=cpu_quota())
        self._notices = model.warnings
        self.info = self._pipeline.info

    @classmethod
    def load(cls, model: str | Path | None = None, *, settings: Settings | None = None) -> Self:
        """`model` is `name`, `name:3`, or the Path of a bundle's folder; None is the default model."""
        settings = settings or Settings()
        if isinstance(model, Path):
            return cls(ResolvedModel(model.name, 0, model), settings)
        return cls(find_model(model, settings), settings)

    @property
    def encoder(self) -> Any:
        """The image encoder of a model of the lstm family."""
        return self._pipeline.model.encoder  # type: ignore[attr-defined]

    def caption(self, image: ImageSource, **options: Any) -> CaptionResult:
        """Caption a file, its bytes or a PIL image. The options are the fields of `CaptionOptions`."""
        return only(self._caption([image], options, distinct=False))

    def caption_batch(
        self, images: Iterable[ImageSource], *, distinct: bool = False, **options: Any
    ) -> list[Outcome]:
        """Caption each image; one that cannot be read gets its error in its place."""
        return self._caption(images, options, distinct=distinct)

    def rank(self, image: ImageSource, texts: Sequence[str]) -> list[float]:
        """How well each text fits the image, on the scale of `confidence`."""
        return self._pipeline.rank(image, texts, Call())

    def _caption(
        self, images: Iterable[ImageSource], options: dict[str, Any], *, distinct: bool
    ) -> list[Outcome]:
        parsed = CaptionOptions.parse(**options)
        self._pipeline.check(parsed)
        return self._pipeline.caption(images, parsed, Call(self._notices), distinct=distinct)


def find_model(reference: str | None, settings: Settings) -> ResolvedModel:
    if shipped := resolve_shipped(reference or settings.default_model):
        return shipped
    from grouptalk_store.catalog import ModelCatalog  # here, since a shipped model needs no database

    return ModelCatalog(settings).resolve(reference)
