"""What each encoder is, and where its weights come from."""

from dataclasses import dataclass, replace

from grouptalk.errors import InvalidOptions

TEXT_SUFFIX = "-text"  # names the half of a model that reads text

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_HALVES = (0.5, 0.5, 0.5)


@dataclass(frozen=True)
class HubFile:
    """A file on Hugging Face. It is kept whole if `size` is given, else the tensors named `prefix`... are."""

    repository: str
    revision: str
    sha256: str  # of the file as published
    prefix: str
    kept_sha256: str  # of the file that `download` writes
    name: str = "model.safetensors"
    size: int | None = None  # bytes

    def whole(self, name: str, sha256: str, size: int) -> "HubFile":
        """Another file of the same revision."""
        return HubFile(self.repository, self.revision, sha256, "", sha256, name, size)


@dataclass(frozen=True)
class TextHalf:
    """What reads text in a model of pictures and text. None: the user supplies the file."""

    weights: HubFile | None
    tokenizer: HubFile | None


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    dim: int  # 0: whatever the supplied weights give
    gigaflops: int  # for one photo
    mean: tuple[float, float, float]  # of RGB values from 0 to 1
    std: tuple[float, float, float]
    hub_file: HubFile | None  # None: the user supplies the weights
    side: int = 224  # of its square input, in pixels
    text: TextHalf | None = None

    @property
    def source(self) -> str:
        return f"{self.hub_file.repository}@{self.hub_file.revision}" if self.hub_file else "a local file"

    @property
    def preprocessing(self) -> str:
        size = f"{self.side}x{self.side}"
        return f"sRGB, squashed to {size} (bilinear), scaled to 0..1, mean {self.mean}, std {self.std}"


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
_SIGLIP2_TEXT = TextHalf(
    replace(
        _SIGLIP2,
        prefix="text_model.",
        kept_sha256="8bb18bd978aeeb720086e2e7fcf66269bd45a442fbbf51940efb5ccc1370bb0b",
    ),
    # Its tokenizer.json says the same, but takes seconds and hundreds of megabytes to load.
    _SIGLIP2.whole(
        "tokenizer.model", "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2", 4_241_003
    ),
)
_SMOLVLM = HubFile(
    repository="HuggingFaceTB/SmolVLM-500M-Instruct",
    revision="753c1752602b5e739af7a7fa6947a635051897a3",
    sha256="d05b567eeaf534e83d375551f068ed57b5f52d37c657197f644af5ef9db091a2",
    prefix="",
    kept_sha256="d05b567eeaf534e83d375551f068ed57b5f52d37c657197f644af5ef9db091a2",
    size=1_015_025_832,
)
_SMOLVLM_TEXT = TextHalf(
    _SMOLVLM,
    _SMOLVLM.whole(
        "tokenizer.json", "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a", 3_548_256
    ),
)

ENCODERS = {
    spec.name: spec
    for spec in (
        EncoderSpec("siglip2", 768, 35, _HALVES, _HALVES, _SIGLIP2, text=_SIGLIP2_TEXT),
        EncoderSpec("resnet50", 3584, 8, _IMAGENET_MEAN, _IMAGENET_STD, _RESNET50),
        EncoderSpec("vgg16", 4096, 31, _IMAGENET_MEAN, _IMAGENET_STD, None),
        EncoderSpec("smolvlm-500m", 64 * 960, 215, _HALVES, _HALVES, _SMOLVLM, 512, _SMOLVLM_TEXT),
        # Any other model of SmolVLM's form, such as SmolVLM-256M.
        EncoderSpec("smolvlm", 0, 215, _HALVES, _HALVES, None, 512, TextHalf(None, None)),
    )
}


def find_spec(name: str) -> EncoderSpec:
    if name not in ENCODERS:
        raise InvalidOptions(f"There is no encoder {name!r}. Use {', '.join(ENCODERS)}.", param="encoder")
    return ENCODERS[name]
