"""`grouptalk download`."""

from typing import Annotated

from typer import Argument

from grouptalk_cli.terminal import show


def download(
    encoders: Annotated[
        list[str] | None,
        Argument(metavar="ENCODER", help="smolvlm-500m, siglip2 or resnet50; all three by default."),
    ] = None,
) -> None:
    """Fetch the pretrained models, and print each file that a host without a network needs."""
    from grouptalk.encoders import ENCODERS, prepare_encoder
    from grouptalk.encoders.specs import TEXT_SUFFIX
    from grouptalk.encoders.text import prepare_text_model
    from grouptalk.encoders.weights import text_weights
    from grouptalk.settings import Settings

    settings = Settings()
    for name in encoders or [name for name, spec in ENCODERS.items() if spec.hub_file]:
        show(name, weights := prepare_encoder(name, settings))
        if ENCODERS[name].text:
            if (text_half := text_weights(name, settings)) != weights:
                show(name + TEXT_SUFFIX, text_half)
            _, tokenizer = prepare_text_model(name, settings)
            show(f"{name}-tokenizer", tokenizer)
