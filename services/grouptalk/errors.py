"""Every error that GroupTalk raises on purpose.

GroupTalkError
├── InvalidInput
│   ├── InvalidOptions
│   ├── UnreadableImage
│   ├── UnsupportedFormat
│   ├── InvalidDataset
│   └── InvalidBundle
├── LimitExceeded
├── NotFound
├── Conflict
├── Unavailable
│   ├── EncoderUnavailable
│   ├── MissingExtra
│   └── QueueFull
└── ExportMismatch

Clients match on `code`, so a message is free to change. It names the cause and the remedy.
"""


class GroupTalkError(Exception):
    code: str = "internal_error"

    def __init__(self, message: str, *, code: str | None = None, param: str | None = None) -> None:
        """`code` narrows the class's code; `param` names the option or field at fault."""
        super().__init__(message)
        self.message = message
        self.param = param
        if code is not None:
            self.code = code


class InvalidInput(GroupTalkError):
    """The caller sent something that cannot be used."""

    code = "invalid_input"


class InvalidOptions(InvalidInput):
    """An option is unknown, out of range, or contradicts another."""

    code = "invalid_options"


class UnreadableImage(InvalidInput):
    """The bytes are empty, damaged, or no picture at all."""

    code = "unreadable_image"


class UnsupportedFormat(InvalidInput):
    """A recognised kind of file that GroupTalk does not read."""

    code = "unsupported_format"


class InvalidDataset(InvalidInput):
    """The folder or archive holds nothing to learn from."""

    code = "invalid_dataset"


class InvalidBundle(InvalidInput):
    """A model bundle is damaged, incomplete, or from a newer release."""

    code = "invalid_bundle"


class LimitExceeded(GroupTalkError):
    """The input is past a stated limit."""

    code = "too_large"


class NotFound(GroupTalkError):
    code = "not_found"


class Conflict(GroupTalkError):
    """The request clashes with the current state, such as deleting a live version."""

    code = "conflict"


class Unavailable(GroupTalkError):
    """Something that GroupTalk depends on is missing, full or down."""

    code = "unavailable"


class EncoderUnavailable(Unavailable):
    """The encoder's weights cannot be fetched, or its device cannot be used."""

    code = "encoder_unavailable"


class MissingExtra(Unavailable):
    """The work needs an optional part of the package."""

    code = "missing_extra"


class QueueFull(Unavailable):
    """The server holds as much work as it may."""

    code = "queue_full"

    def __init__(self, message: str, *, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ExportMismatch(GroupTalkError):
    """The exported ONNX graphs do not compute what torch does."""

    code = "export_mismatch"
