import pytest
from hypothesis import given
from hypothesis import strategies as st
from urllib3 import encode_multipart_formdata

from detector.server.forms import form_fields
from detector.server.refusals import Refusal

KIND = "multipart/form-data; boundary=b"
CONTENTS = st.lists(st.binary() | st.sampled_from([b"\r\n", b"--", b"\r\n--edg", b"edge"])).map(b"".join)
FILE_NAMES = st.none() | st.text() | st.just('a"; name="image')


@given(st.dictionaries(st.text("abc_ ;=", min_size=1), st.tuples(FILE_NAMES, CONTENTS), max_size=16))
def test_what_urllib3_writes_is_read_back(fields):
    body, kind = encode_multipart_formdata(fields, "edge.+(")
    assert form_fields(kind, body) == {name.encode(): content for name, (_, content) in fields.items()}


def test_the_way_that_dotnet_writes_is_read():
    body = (
        b"--a b\r\nContent-Type: text/plain; charset=utf-8\r\n"
        b"Content-Disposition: form-data; name=api_key\r\n\r\nkey\r\n--a b\r\n"
        b"content-disposition: form-data; filename=a.jpg; filename*=utf-8''a.jpg; name=image"
        b"\r\n\r\npixels\r\n--a b--"
    )
    fields = form_fields('Multipart/Form-Data; charset=utf-8; boundary="a b"', body)
    assert fields == {b"api_key": b"key", b"image": b"pixels"}


@pytest.mark.parametrize(
    ("kind", "body", "error"),
    [
        ("multipart/form-data", b"--b--", "malformed"),
        (KIND, b"", "malformed"),
        (KIND, b"--b\r\nContent-Disposition: form-data; name=a\r\n\r\ncut short", "malformed"),
        (KIND, b"--b\r\nContent-Disposition: form-data\r\n\r\nnameless\r\n--b--", "malformed"),
        (KIND, b"--b\r\nContent-Disposition: form-data; name=a\r\n--b--", "malformed"),
        (KIND, 17 * b"--b\r\nContent-Disposition: form-data; name=a\r\n\r\n\r\n" + b"--b--", "too many"),
    ],
)
def test_a_bad_form_is_refused(kind, body, error):
    with pytest.raises(Refusal, match=error):
        form_fields(kind, body)
