"""What all parts of the site file share: unknown keys are errors, and `${NAME}` comes from the environment."""

import os
import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, SecretStr, ValidationInfo, field_validator

# The validation context of commands that connect to nothing, and so need no password or address.
OFFLINE = {"offline": True}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @field_validator("*", mode="before")
    @classmethod
    def _from_environment(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        if info.context == OFFLINE and "SecretStr" in str(cls.model_fields[info.field_name or ""].annotation):
            return value
        return re.sub(r"\$(\$?)\{(\w+)\}", _variable, value)


def _variable(match: re.Match[str]) -> str:
    escaped, name = match.groups()
    if escaped:
        return match[0][1:]
    if name not in os.environ:
        raise ValueError(f"the environment variable {name} is not set")
    return os.environ[name]


def _not_left_empty(secret: Any) -> Any:
    if secret is None:
        raise ValueError("YAML reads it as empty, as it does all after a #; put it in quotes")
    return secret


Password = Annotated[SecretStr | None, BeforeValidator(_not_left_empty)]
