"""Split camera URLs as people type them, and redact them for display."""

import hashlib
import re
from typing import NamedTuple

HOST = r"(?:[\w.-]+|\[[0-9A-Fa-f:.%]+\])"
PORT = r"(?::\d{1,5})?"
AUTHORITY = re.compile(rf"{HOST}{PORT}(?=[/?#]|$)")
# A location whose own path or query holds the next @: after a `name=`, or after a host that has a dot.
LOCATION_WITH_AT_SIGN = re.compile(rf"{HOST}{PORT}[/?][^@]*\w\w=|[\w-]+(?:\.[\w-]+)+{PORT}/")
# Not complete, so it is never the only protection of a URL.
SECRET_NAME = r"(?i)((?:pas|pw|token|key|secret|auth|sig)\w*=)"
SUFFIX_LENGTH = 4


class UrlParts(NamedTuple):
    """`userinfo` is as typed, and None if there is none. `location` is the host and all that follows it."""

    scheme: str
    userinfo: str | None
    location: str


def split_url(url: str) -> UrlParts:
    """A password may hold any character, so the login ends at the last @ that is not in the path or the query."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.strip().lower()
    if "@" not in rest or re.match(r"[^@:]*/", rest) or LOCATION_WITH_AT_SIGN.match(rest):
        return UrlParts(scheme, None, rest)
    separators = [match.start() for match in re.finditer("@", rest)]
    separator = next((index for index in separators if LOCATION_WITH_AT_SIGN.match(rest, index + 1)), separators[-1])
    return UrlParts(scheme, rest[:separator], rest[separator + 1 :])


def redact_url(url: str) -> str:
    """Only the scheme, host and port. A path or a query is replaced by a short hash, which tells streams apart."""
    scheme, _, location = split_url(url)
    authority = AUTHORITY.match(location)
    if authority is None:
        return f"{scheme}://***"
    resource = location[authority.end() :].lstrip("/")
    if not resource:
        return f"{scheme}://{authority[0]}"
    # Likely secrets are left out, so the hash can't confirm a guess, and a new password keeps the name.
    resource = re.sub(rf"{SECRET_NAME}[^&]*", r"\1", resource)
    digest = hashlib.sha256(resource.encode(errors="replace")).hexdigest()
    return f"{scheme}://{authority[0]}#{digest[:SUFFIX_LENGTH]}"


def redact_credentials(text: str) -> str:
    """For an argument that may be a URL, a URL without its scheme, or neither."""
    if "://" in text:
        return redact_url(text)
    text = re.sub(r":.*@", ":***@", text) if not LOCATION_WITH_AT_SIGN.match(text) else text
    text = re.sub(r"\?\w+=.*", "?***", text)
    return re.sub(rf"{SECRET_NAME}.*", r"\1***", text)
