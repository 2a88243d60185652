"""Multipart forms (RFC 7578). Starlette's reader would put large files on disk, and is slower."""

import re

from detector.server.refusals import Refusal

MAX_FIELDS = 16
_MAX_HEAD = 4096  # bytes of a field's headers
_BOUNDARY = re.compile(r'multipart/form-data\s*;(?:.*;)?\s*boundary=(?:"([^"]+)"|([^;\s]+))', re.IGNORECASE)
_DISPOSITION = re.compile(rb"\r\ncontent-disposition:([^\r]*)", re.IGNORECASE)
_PARAMETER = re.compile(rb';\s*([\w*]+)=(?:"([^"]*)"|([^;\s]*))')


def form_fields(content_type: str, body: bytes) -> dict[bytes, bytes]:
    """The fields by name, or none if the body is no multipart form. File names are not read."""
    if not content_type.lower().startswith("multipart/form-data"):
        return {}
    if not (boundary := _BOUNDARY.match(content_type[:_MAX_HEAD])):
        raise _malformed()
    delimiter = b"\r\n--" + (boundary[1] or boundary[2]).encode("latin-1")
    _, *parts = (b"\r\n" + body).split(delimiter, MAX_FIELDS + 2)
    if len(parts) > MAX_FIELDS + 1:
        raise Refusal(400, "The form has too many fields", f"send at most {MAX_FIELDS}")
    if not parts or not parts.pop().startswith(b"--"):
        raise _malformed()
    return dict(map(_field, parts))


def _field(part: bytes) -> tuple[bytes, bytes]:
    head_end = part.find(b"\r\n\r\n", 0, _MAX_HEAD)
    if head_end > 0 and (disposition := _DISPOSITION.search(part, 0, head_end)):
        for key, quoted, bare in _PARAMETER.findall(disposition[1]):
            if key.lower() == b"name":
                return quoted or bare, part[head_end + 4 :]
    raise _malformed()


def _malformed() -> Refusal:
    return Refusal(400, "The form is malformed", "let your HTTP library write it and its Content-Type")
