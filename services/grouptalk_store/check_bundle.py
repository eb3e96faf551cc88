"""A child process that tries an imported bundle, whose graphs could hang or crash whoever runs them."""

from pathlib import Path

from pydantic import BaseModel

from grouptalk.bundles import Bundle
from grouptalk.errors import InvalidBundle, Unavailable
from grouptalk.settings import Settings
from grouptalk_store.children import Send, serve_parent


class Order(BaseModel):
    bundle: Path


def check_bundle(order: Order, send: Send) -> None:
    from PIL import Image

    from grouptalk.captioner import Captioner

    bundle = Bundle.open(order.bundle)
    bundle.verify()
    try:
        captioner = Captioner(bundle, name="imported", version=1, settings=Settings())
        captioner.caption(Image.radial_gradient("L"), diverse=True)
    except (InvalidBundle, Unavailable):
        raise
    except Exception as error:
        raise InvalidBundle(
            f"The bundle's files are whole, but it does not load: {str(error)[:300]}. Export it again."
        ) from error
    send({"digest": bundle.digest})


if __name__ == "__main__":
    serve_parent(Order, check_bundle)
