"""The API, described in OpenAPI 3.1."""

from collections.abc import Mapping
from importlib import metadata
from typing import Any

from detector.server import deepstack, pictures, uploads

_NUMBER, _INTEGER, _TEXT, _BOOLEAN = ({"type": kind} for kind in ("number", "integer", "string", "boolean"))
_CONFIDENCE = _NUMBER | {"minimum": 0, "maximum": 1}
_DURATION = _NUMBER | {"description": "Seconds from the end of the upload to the answer."}
_IMAGE = _TEXT | {
    "format": "binary",
    "description": f"{', '.join(pictures.FORMATS)}; up to {uploads.MAX_BODY // 10**6} MB "
    f"and {pictures.MAX_PIXELS // 10**6} megapixels.",
}
_REFUSALS = frozendict(
    {
        400: "The image, the form or a value cannot be used.",
        401: "The API key is wrong or missing.",
        403: "The request is from another site's page.",
        408: "The upload took too long.",
        413: "The request or its image is too large.",
        503: "The queue is full.",
    }
)


def description(threshold: float, min_confidence: float) -> dict[str, Any]:
    """With the defaults of this server."""
    health = _object(success=_BOOLEAN, threshold=_CONFIDENCE, needs_key=_BOOLEAN)
    return {
        "openapi": "3.1.0",
        "info": {"title": "detector", "version": metadata.version("detector")},
        "paths": {
            deepstack.PATH: {"post": _deepstack(min_confidence)},
            "/detect": {"post": _plain(threshold)},
            "/health": {"get": {"operationId": "health", "responses": {"200": _json("Ready.", health)}}},
        },
        "components": {
            "schemas": {"Refusal": _object(success=_BOOLEAN, error=_TEXT, detail=_TEXT, duration=_NUMBER)},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _deepstack(min_confidence: float) -> dict[str, Any]:
    limit = {"description": f"Without it, at most {deepstack.FRIGATE_CAPACITY} people are listed."}
    form = _object(
        image=_IMAGE, min_confidence=_CONFIDENCE | limit | {"default": min_confidence}, api_key=_TEXT
    )
    corners = dict.fromkeys(("x_min", "y_min", "x_max", "y_max"), _INTEGER)
    predictions = {"type": "array", "items": _object(label=_TEXT, confidence=_CONFIDENCE, **corners)}
    return _operation(
        "deepstack",
        "Find people, as DeepStack's object detection does",
        {"multipart/form-data": {"schema": form | {"required": ["image"]}}},
        _object(success=_BOOLEAN, predictions=predictions, left_out=_INTEGER, duration=_DURATION),
    )


def _plain(threshold: float) -> dict[str, Any]:
    corners = dict.fromkeys(("x1", "y1", "x2", "y2"), _NUMBER)
    people = {"type": "array", "items": _object(**corners, confidence=_CONFIDENCE)}
    operation = _operation(
        "detect",
        "Find the people in an image's bytes",
        {"application/octet-stream": {"schema": _IMAGE}},
        _object(success=_BOOLEAN, width=_INTEGER, height=_INTEGER, people=people, duration=_DURATION),
        _REFUSALS | {415: "The body is a form."},
    )
    parameter = {"name": "threshold", "in": "query", "schema": _CONFIDENCE | {"default": threshold}}
    return operation | {"parameters": [parameter]}


def _operation(
    name: str, summary: str, content: dict, reply: dict, refusals: Mapping[int, str] = _REFUSALS
) -> dict[str, Any]:
    refusal = {"$ref": "#/components/schemas/Refusal"}
    return {
        "operationId": name,
        "summary": summary,
        "security": [{}, {"key": []}],
        "requestBody": {"required": True, "content": content},
        "responses": {"200": _json("The people, surest first.", reply)}
        | {str(status): _json(text, refusal) for status, text in refusals.items()},
    }


def _json(text: str, schema: dict) -> dict[str, Any]:
    return {"description": text, "content": {"application/json": {"schema": schema}}}


def _object(**properties: dict) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}
