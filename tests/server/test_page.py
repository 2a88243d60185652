"""The page, in a real browser."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from detector.boxes import iou

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)

GIVE = """([kind, bytes, name]) => {
    const data = new DataTransfer();
    if (bytes) data.items.add(new File([new Uint8Array(bytes)], name));
    else data.setData("text/plain", name);
    document.body.dispatchEvent(kind === "drop"
        ? new DragEvent(kind, {dataTransfer: data, bubbles: true})
        : new ClipboardEvent(kind, {clipboardData: data, bubbles: true}));
}"""
MARKUP = "<img src=x onerror=alert(1)>" + 30 * "long" + ".jpg"


@pytest.fixture
def visit(browser):
    """Opens a server's page. It must raise no error, and ask nothing of anyone else."""
    page, errors, asked, servers = browser.new_page(), [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: asked.append(request.url))

    def visit(server, width=1280):
        servers.append(server.url + "/")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(server.url)
        expect(page.locator("#threshold-value")).not_to_be_empty()
        return page

    yield visit
    page.close()
    assert not errors and all(url.startswith(tuple(servers)) for url in asked)


def choose(page, image, name="street.jpg"):
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Choose a picture").click()
    chooser.value.set_files({"name": name, "mimeType": "image/jpeg", "buffer": image})


def drawn_boxes(page):
    """As they lie on the screen, in the pixels of a picture 320 px wide."""
    picture = page.locator("#picture").bounding_box()
    sides = np.array([list(box.bounding_box().values()) for box in page.locator(".box").all()])
    start = sides[:, :2] - (picture["x"], picture["y"])
    return np.c_[start, start + sides[:, 2:]] * 320 / picture["width"]


@pytest.mark.parametrize("width", [1280, 340])
def test_boxes_lie_on_the_people_and_the_name_stays_text(server, visit, detect, street, width):
    page, people = visit(server, width), detect(Image.open(io.BytesIO(street)))
    choose(page, street, MARKUP)
    expect(page.locator("#count")).to_have_text(f"{len(people)} people")
    assert iou(people.xyxy, drawn_boxes(page)).max(axis=1).min() > 0.85
    expect(page.locator("#timing")).to_contain_text(" ms")
    expect(page.locator("#source")).to_contain_text(f"{MARKUP}, searched at 320 × 240 px")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_slider_starts_at_the_models_threshold_and_filters(server, visit, detect, street):
    page = visit(server)
    expect(page.locator("#threshold-value")).to_have_text(f"{detect.threshold:.2f}")
    blurred = Image.open(io.BytesIO(street)).resize((64, 48)).resize((320, 240))
    blurred.save(file := io.BytesIO(), "PNG")
    choose(page, file.getvalue())
    expect(page.locator("#count")).not_to_be_empty()
    shown = {}
    for threshold in ("0.05", "0.5", "1"):
        page.get_by_label("Threshold").first.fill(threshold)
        shown[threshold] = sorted(map(float, page.locator(".box").all_inner_texts()))
    assert shown["0.5"] == [each for each in shown["0.05"] if each >= 0.5] != shown["0.05"]
    assert len(shown["0.5"]) == pytest.approx(len(replace(detect, threshold=0.5)(blurred)), abs=1)
    expect(page.locator("#count")).to_have_text("Nobody")


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_a_picture_can_be_dropped_or_pasted_but_not_a_link(server, visit, street, way):
    page = visit(server)
    page.evaluate(GIVE, [way, None, "https://example.com/street.jpg"])
    expect(page.get_by_role("alert")).to_contain_text("a link or text")
    page.evaluate(GIVE, [way, list(b"no picture"), MARKUP])
    expect(page.get_by_role("alert")).to_contain_text(f"{MARKUP} is no picture")
    page.evaluate(GIVE, [way, list(street), "street.jpg"])
    expect(page.locator(".box")).to_have_count(5)
    expect(page.locator("#problem")).to_be_empty()


def test_the_webcam_is_searched_frame_after_frame_until_stopped(server, visit):
    page = visit(server)
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wish) => (window.stream = await open(wish));
    }""")
    page.get_by_text("Use the webcam").click()
    frames = set()
    while len(frames) < 3:
        with page.expect_response("**/detect?*") as reply:
            frames.add(page.evaluate("document.querySelector('#picture').toDataURL('image/jpeg')"))
        assert reply.value.ok
    expect(page.locator("#source")).to_contain_text("Webcam, searched at 640 × 480 px")
    page.get_by_text("Stop the webcam").click()
    assert page.evaluate("stream.active") is False
    expect(page.get_by_text("Use the webcam")).to_be_visible()


def test_it_asks_for_the_key_and_then_carries_on(serve, visit, street):
    page = visit(serve("secret"))
    choose(page, street)
    expect(page.get_by_role("alert")).to_have_text("Enter this server's API key.")
    for key, outcome in (("wrong", "That is not this server's API key."), ("secret", "5 people")):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()
    assert "secret" not in page.url


def test_another_sites_page_may_link_to_it_but_not_post_a_form(server, browser, street):
    with browser.new_page() as page:
        other = server.url.replace("127.0.0.1", "localhost") + "/other"  # to a browser, another site
        html = f"""<a href="{server.url}">link</a>
            <form method=post enctype=multipart/form-data action="{server.deepstack}">
            <input type=file name=image><button>send</button></form>"""
        page.route(other, lambda route: route.fulfill(content_type="text/html", body=html))
        page.goto(other)
        page.set_input_files("input", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": street})
        page.click("button")
        expect(page.locator("body")).to_contain_text("Request from another site")
        page.goto(other)
        page.click("a")
        expect(page.get_by_text("Choose a picture")).to_be_visible()
