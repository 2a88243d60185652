"""Who may call the server."""

import hmac
import re

from starlette.requests import Request

from detector.errors import InputError
from detector.server.refusals import Refusal

# Hosts that no one else's DNS can answer for: localhost, and bare addresses.
_OWN_HOST = re.compile(r"(localhost\.?|\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\])(:\d+)?", re.IGNORECASE)


class Access:
    def __init__(self, api_key: str | None) -> None:
        if api_key is not None and not re.fullmatch(r"[ -~]+", api_key.strip()):  # a header carries no more
            raise InputError("`api_key` must be ASCII letters, digits or punctuation, and not empty")
        self._key = None if api_key is None else api_key.strip().encode()

    @property
    def needs_key(self) -> bool:
        return self._key is not None

    def check_sender(self, request: Request) -> None:
        """Refuses what a browser sends for another site's page."""
        headers = request.headers
        host = headers.get("host", "localhost")
        # By DNS rebinding, another site can give its own name to this address. It cannot know the key.
        if not self.needs_key and not _OWN_HOST.fullmatch(host):
            raise Refusal(
                403, "Unknown host name", "call localhost or 127.0.0.1, or give the server an API key"
            )
        if site := headers.get("sec-fetch-site"):
            is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
            is_own = site in ("same-origin", "none") or is_link
        else:  # browsers send that header only to loopback or over HTTPS
            is_own = (origin := headers.get("origin")) is None or origin.partition("://")[2] == host
        if not is_own:
            raise Refusal(403, "Request from another site", "only the server's own page may call it")

    def check_key(self, request: Request, form_key: bytes = b"") -> None:
        """The key may be in the form, or a bearer token. A server without one takes any."""
        if self._key is None:
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        header_key = token.encode("latin-1") if scheme.lower() == "bearer" else b""
        if not any(hmac.compare_digest(key.strip(), self._key) for key in (form_key, header_key)):
            raise Refusal(
                401, "Incorrect api key", "send it as DeepStack's api_key, or as Authorization: Bearer KEY"
            )
