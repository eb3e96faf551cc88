"""What each encoder is, and where its weights come from."""

from dataclasses import dataclass

from grouptalk.errors import InvalidOptions

SIDE = 224  # pixels

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class HubFile:
    """A safetensors file on Hugging Face, of which the tensors whose names start with `prefix` are kept."""

    repository: str
    revision: str
    sha256: str  # of the file as published
    prefix: str
    kept_sha256: str  # of the file that `download` writes
    name: str = "model.safetensors"


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    dim: int
    gigaflops: int  # for one photo
    mean: tuple[float, float, float]  # of RGB values from 0 to 1
    std: tuple[float, float, float]
    hub_file: HubFile | None  # None: the user supplies the weights

    @property
    def source(self) -> str:
        return f"{self.hub_file.repository}@{self.hub_file.revision}" if self.hub_file else "a local file"

    @property
    def preprocessing(self) -> str:
        return f"sRGB, squashed to {SIDE}x{SIDE} (bilinear), scaled to 0..1, mean {self.mean}, std {self.std}"


_SIGLIP2 = HubFile(
    repository="google/siglip2-base-patch16-224",
    revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    sha256="612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    prefix="vision_model.",
    kept_sha256="deb38328ad092a7b208b63a43f99636465a394a32b86445ce005dbb68995a1ad",
)
_RESNET50 = HubFile(
    repository="timm/resnet50.a1_in1k",
    revision="767268603ca0cb0bfe326fa87277f19c419566ef",
    sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    prefix="",
    kept_sha256="8f818bc106d15e3332d0c8b4185c6342d46120742ac67c6d54f8a55ff432c392",
)

ENCODERS = {
    spec.name: spec
    for spec in (
        EncoderSpec("siglip2", 768, 35, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5), _SIGLIP2),
        EncoderSpec("resnet50", 3584, 8, _IMAGENET_MEAN, _IMAGENET_STD, _RESNET50),
        EncoderSpec("vgg16", 4096, 31, _IMAGENET_MEAN, _IMAGENET_STD, None),
    )
}


def find_spec(name: str) -> EncoderSpec:
    if name not in ENCODERS:
        raise InvalidOptions(f"There is no encoder {name!r}. Use {', '.join(ENCODERS)}.", param="encoder")
    return ENCODERS[name]
