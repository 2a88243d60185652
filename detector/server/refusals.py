"""How the server says no: in DeepStack's JSON, since Frigate parses each reply whatever its status."""

import logging
import math
import time

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

_QUIET_SECONDS = 60  # before the same error is logged again
_HEADERS = frozendict({401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}})


class Refusal(Exception):
    """`error` is a fixed phrase, and is logged. `detail` may tell of the request, so it is not."""

    def __init__(self, status: int, error: str, detail: str) -> None:
        super().__init__(error)
        self.status, self.error, self.detail = status, error, detail

    def response(self) -> Response:
        body = {"success": False, "error": self.error, "detail": self.detail, "duration": 0}
        return JSONResponse(body, self.status, _HEADERS.get(self.status))


def busy() -> Refusal:
    return Refusal(503, "The queue is full", "send fewer or smaller images at once, or try again shortly")


class RefusalLog:
    """Frigate takes a refusal for an empty scene without a word, so a wrong key would go unnoticed."""

    def __init__(self) -> None:
        self._last_logged: dict[str, float] = {}

    def note(self, request: Request, refusal: Refusal) -> None:
        now = time.monotonic()
        if now - self._last_logged.get(refusal.error, -math.inf) > _QUIET_SECONDS:
            self._last_logged[refusal.error] = now
            sender = request.client.host if request.client else "a client"
            logging.getLogger(__name__).warning(
                "Refused %s with %d: %s", sender, refusal.status, refusal.error
            )
