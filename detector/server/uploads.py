"""Reading a request's body, into memory alone and within limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from detector.server.refusals import Refusal, busy

MAX_BODY = 20_000_000  # bytes
MAX_HELD = 200_000_000  # bytes of all the requests in hand
UPLOAD_SECONDS = 30


class Uploads:
    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """Its bytes count as held until the block ends."""
        _check_length(int(request.headers.get("content-length", 0)))
        if "upgrade" in request.headers:  # as Java's client asks; httptools then drops the body
            raise Refusal(400, "Only HTTP/1.1 is spoken", "tell your client not to ask for an upgrade")
        chunks, size = [], 0
        try:
            try:
                async with asyncio.timeout(UPLOAD_SECONDS):
                    async for chunk in request.stream():
                        chunks.append(chunk)
                        size += len(chunk)
                        self._held += len(chunk)
                        _check_length(size)
                        if self._held > MAX_HELD:
                            raise busy()
            except TimeoutError:
                raise Refusal(408, "The upload is too slow", f"send it within {UPLOAD_SECONDS} s") from None
            chunks = [b"".join(chunks)]  # frees the pieces
            yield chunks[0]
        finally:
            self._held -= size


def _check_length(size: int) -> None:
    if size > MAX_BODY:
        raise Refusal(413, "The request is too large", f"send at most {MAX_BODY / 1e6:g} MB")
