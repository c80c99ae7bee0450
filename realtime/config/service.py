"""The site file's sections for `serve`: the web page, MQTT and webhooks."""

import ipaddress
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from realtime.config.rules import Classes
from realtime.config.section import OFFLINE, Password, Section


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class WebSettings(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8700, ge=1, le=65535)
    password: Password = None
    allowed_hosts: Classes = Field(default=(), description="Further names that browsers reach this box by.")
    tls_certificate: Path | None = None
    tls_key: Path | None = None

    @model_validator(mode="after")
    def _safe(self) -> "WebSettings":
        if self.password is not None and not self.password.get_secret_value().strip():
            raise ValueError("the password is empty; give one, or leave the key out")
        if self.password is None and not all(map(is_loopback, (self.host, *self.allowed_hosts))):
            raise ValueError("other computers could reach this address or name, so it needs a `password`")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("`tls_key` needs `tls_certificate`")
        return self


class MqttSettings(Section):
    host: str = Field(pattern=r"^[^/@\s]+$", description="A name or an address, without mqtt://.")
    port: int | None = Field(default=None, ge=1, le=65535, description="1883, or 8883 with TLS.")
    username: str | None = None
    password: Password = None
    tls: bool = False
    ca_certificate: Path | None = Field(default=None, description="For a broker that the system doesn't trust.")
    topic: str = Field(default="palletwatch", pattern=r"^[^$+#\x00-\x1f][^+#\x00-\x1f]{0,200}$")

    @model_validator(mode="after")
    def _whole(self) -> "MqttSettings":
        if self.password is not None and self.username is None:
            raise ValueError("it has a password but no username")
        if self.ca_certificate and not self.tls:
            raise ValueError("`ca_certificate` needs `tls: true`")
        return self


class WebhookSettings(Section):
    url: SecretStr = Field(description="Kept out of logs, since it may hold a token.")
    secret: SecretStr = Field(min_length=1, description="The key that each request is signed with.")

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr, info: ValidationInfo) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid and info.context != OFFLINE:
            raise ValueError("write it as https://host/path")
        return url
