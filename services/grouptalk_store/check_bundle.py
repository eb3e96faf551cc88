"""A child process that tries an imported bundle, whose graphs could hang or crash whoever runs them."""

from pathlib import Path

from pydantic import BaseModel

from grouptalk.errors import InvalidBundle, Unavailable
from grouptalk_store.children import Send, serve_parent


class Order(BaseModel):
    bundle: Path


def check_bundle(order: Order, send: Send) -> None:
    from PIL import Image

    from grouptalk.captioner import Captioner

    try:
        captioner = Captioner.load(order.bundle)
        captioner.caption(Image.radial_gradient("L"), diverse=True)
    except (InvalidBundle, Unavailable):
        raise
    except Exception as error:
        raise InvalidBundle(
            f"The bundle's files are whole, but it does not load: {str(error)[:300]}. Export it again."
        ) from error
    send({"digest": captioner.info.digest})


if __name__ == "__main__":
    serve_parent(Order, check_bundle)
