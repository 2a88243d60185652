"""The routes."""

import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from detector.detection.detector import Detector
from detector.server import deepstack
from detector.server.access import Access
from detector.server.forms import form_fields
from detector.server.openapi import description
from detector.server.refusals import Refusal, RefusalLog
from detector.server.uploads import Uploads
from detector.server.workers import Workers

type Endpoint = Callable[[Request], Awaitable[Response]]

_PAGE = Path(__file__).with_name("page")
_PAGE_HEADERS = frozendict(
    {
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }
)


def create_app(detect: Detector, access: Access, min_confidence: float) -> Starlette:
    """`min_confidence` is for DeepStack's forms that name none."""
    api = _Api(detect, access, min_confidence)
    routes = [
        ("POST", deepstack.PATH, api.deepstack),
        ("POST", deepstack.PATH + "/", api.deepstack),
        ("POST", "/detect", api.plain),
        ("GET", "/health", _fixed(api.health())),
        ("GET", "/openapi.json", _fixed(JSONResponse(description(detect.threshold, min_confidence)))),
        ("GET", "/", _page_file("index.html", "text/html")),
        ("GET", "/page.js", _page_file("page.js", "text/javascript")),
        ("GET", "/page.css", _page_file("page.css", "text/css")),
    ]
    app = Starlette(
        routes=[Route(path, api.guarded(endpoint), methods=[method]) for method, path, endpoint in routes],
        exception_handlers={HTTPException: api.no_route, Exception: _failure},
    )
    app.router.redirect_slashes = False  # a redirect is no JSON
    return app


class _Api:
    def __init__(self, detect: Detector, access: Access, min_confidence: float) -> None:
        self._threshold, self._min_confidence, self._access = detect.threshold, min_confidence, access
        self._uploads, self._workers, self._log = Uploads(), Workers(detect), RefusalLog()

    async def deepstack(self, request: Request) -> Response:
        async with self._uploads.body(request) as body:
            start = time.perf_counter()
            fields = form_fields(request.headers.get("content-type", ""), body)
            self._access.check_key(request, fields.get(b"api_key", b""))
            image, min_confidence, most = deepstack.question(fields, self._min_confidence)
            found = await self._workers.find(request, image, min_confidence)
        return JSONResponse(deepstack.reply(found, most, _seconds_since(start)))

    async def plain(self, request: Request) -> Response:
        self._access.check_key(request)
        if request.query_params.keys() - {"threshold"}:
            raise Refusal(400, "Unknown parameter", "the only one is threshold")
        if request.headers.get("content-type", "").startswith("multipart/"):
            remedy = f"send the file's bytes alone, as curl --data-binary does, or use {deepstack.PATH}"
            raise Refusal(415, "This endpoint takes no form", remedy)
        text = request.query_params.get("threshold")
        threshold = deepstack.parse_confidence(text, "threshold") if text else self._threshold
        async with self._uploads.body(request) as body:
            start = time.perf_counter()
            found = await self._workers.find(request, body, threshold)
        people = [
            {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "confidence": confidence}
            for (x1, y1, x2, y2), confidence in zip(
                found.people.xyxy.tolist(), found.people.confidence.tolist(), strict=True
            )
        ]
        (width, height), seconds = found.size, _seconds_since(start)
        return JSONResponse(
            {"success": True, "width": width, "height": height, "people": people, "duration": seconds}
        )

    def health(self) -> Response:
        return JSONResponse(
            {"success": True, "threshold": self._threshold, "needs_key": self._access.needs_key}
        )

    def guarded(self, endpoint: Endpoint) -> Endpoint:
        async def answer(request: Request) -> Response:
            try:
                self._access.check_sender(request)
                return await endpoint(request)
            except Refusal as refusal:
                # Their frames hold the upload, in a cycle that would last until the next collection.
                refusal.__traceback__ = refusal.__context__ = None
                return self._refuse(request, refusal)
            except ClientDisconnect:
                return self._refuse(request, Refusal(408, "The client left before its answer", "wait longer"))

        return answer

    async def no_route(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        remedy = f"POST an image to {deepstack.PATH} or /detect"
        response = self._refuse(request, Refusal(error.status_code, error.detail, remedy))
        response.headers.update(error.headers or {})
        return response

    def _refuse(self, request: Request, refusal: Refusal) -> Response:
        self._log.note(request, refusal)
        return refusal.response()


async def _failure(request: Request, error: Exception) -> Response:
    return Refusal(500, "The server failed", "its log has the cause").response()


def _page_file(name: str, media_type: str) -> Endpoint:
    return _fixed(Response((_PAGE / name).read_bytes(), headers=_PAGE_HEADERS, media_type=media_type))


def _fixed(response: Response) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return response

    return endpoint


def _seconds_since(start: float) -> float:
    return round(time.perf_counter() - start, 5)
