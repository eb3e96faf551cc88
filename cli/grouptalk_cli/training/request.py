from dataclasses import dataclass
from pathlib import Path

from grouptalk.errors import InvalidOptions
from grouptalk.training import TrainingOptions


@dataclass(frozen=True)
class TrainingRequest:
    dataset: Path
    caption_column: str | None
    name: str
    base_model: str | None  # None is the default model, unless `from_scratch`
    from_scratch: bool
    options: TrainingOptions
    promote: bool

    def check_encoder(self, base_name: str, base_encoder: str) -> None:
        if self.options.encoder not in (None, base_encoder):
            raise InvalidOptions(
                f"The base model {base_name} uses {base_encoder}, not {self.options.encoder}. Leave "
                "--encoder out, choose another --base-model (`grouptalk model list` shows their encoders), "
                "or add --from-scratch."
            )
