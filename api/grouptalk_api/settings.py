"""Who may call the gateway, and from where."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PositiveInt, SecretStr
from pydantic_settings import NoDecode

from grouptalk_store.logs import LogSettings


def _split(value: Any) -> Any:
    """Read a list from the environment, as `a, b` or as a JSON array."""
    if not isinstance(value, str):
        return value
    items = json.loads(value) if value.lstrip().startswith('["') else value.split(",")
    words = [str(item).strip() for item in items if str(item).strip()]
    if not words:  # such as "$A,$B" with both unset: taken as no keys, it would leave the server open
        raise ValueError("the list is set but holds nothing")
    return words


_Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
_Secrets = Annotated[tuple[SecretStr, ...], NoDecode, BeforeValidator(_split)]


class GatewaySettings(LogSettings):
    model_config = LogSettings.model_config | {"hide_input_in_errors": True}

    api_keys: _Secrets = ()
    admin_key: SecretStr | None = None
    allowed_hosts: _Words = ()
    trusted_proxies: _Words = ()
    root_path: Annotated[str, AfterValidator(lambda path: f"/{path.strip('/')}".rstrip("/"))] = ""
    cors_origins: _Words = ()
    loaded_models: PositiveInt = 4
    """How many model versions stay in memory, beside the default one."""
