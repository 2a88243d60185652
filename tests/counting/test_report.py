"""report.html in a browser."""

import shlex
import shutil

import pytest

from detector.counting import Line, Zone, count

MARKUP = "<img src'x' <b>"


@pytest.fixture(params=[1280, 360])
def page(request, browser):
    """It must load nothing else, and raise no error."""
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda asked: asked.url.endswith("report.html") or faults.append(asked.url))
    yield page
    page.close()
    assert not faults


def click(scene, *points):
    box = scene.bounding_box()
    for x, y in points:
        scene.click(position={"x": x / 320 * box["width"], "y": y / 240 * box["height"]})


def recounted(page):
    """What the page's command gives."""
    detector, command, run, *options = shlex.split(page.locator(".command").first.inner_text())
    assert (detector, command) == ("detector", "count")
    given = list(zip(options[::2], options[1::2], strict=True))
    lines, zones = (
        [kind.parse(text, "") for flag, text in given if flag == f"--{kind.kind}"] for kind in (Line, Zone)
    )
    return count(run, lines=lines, zones=zones).counts


def test_it_opens_with_the_answer_and_fits_the_screen(stage, page):
    folder = stage.track(
        lines=[Line(MARKUP, [155, 0, 155, 240])], zones=[Zone("hall", [105, 150, 205, 240])], draw=False
    ).folder
    page.goto((folder / "report.html").absolute().as_uri())
    answer = page.locator(".conclusion")
    for text in (
        "3 people in 29.8 s",
        f"{MARKUP}: 3 crossings (1 leftward, 2 rightward)",
        "hall: 3 visits, of 2.0 s",
    ):
        assert text in answer.inner_text()
    assert answer.bounding_box()["y"] < 150
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [320, 320, 128]
    scene, first = page.locator(".paths").bounding_box(), page.locator(".course").first.bounding_box()
    assert (first["y"] + first["height"] / 2 - scene["y"]) / scene["height"] == pytest.approx(
        180 / 240, abs=0.01
    )
    assert page.locator(".course").count() == page.locator(".plot").count() == 3


def test_clicks_give_a_command_that_counts_there(stage, page):
    folder = stage.track(draw=False, out="it's mine").folder
    page.goto((folder / "report.html").absolute().as_uri())
    scene = page.locator(".paths")
    page.get_by_label("called").fill("Al's $door")
    click(scene, (155, 2), (155, 238))
    page.get_by_label("zone").check()
    click(scene, (105, 150), (205, 150), (300, 20))
    page.get_by_role("button", name="Undo").click()
    click(scene, (205, 220), (105, 220), (105, 150))
    page.get_by_label("called").press_sequentially("hall")
    counts = recounted(page)
    [source] = counts["sources"]
    [top, bottom] = source["lines"]["Al's $door"]["points"]
    assert [*top, *bottom] == pytest.approx([155, 0, 155, 240], abs=1)
    assert counts["lines"]["Al's $door"]["crossings"] == 3 and len(source["zones"]["hall"]["points"]) == 4
    assert counts["zones"]["hall"] == {"visits": 3, "mean_seconds": pytest.approx(2, abs=0.05)}
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_with_several_sources_a_line_is_for_the_one_it_was_drawn_on(stage, page):
    folder = stage.track("walk.mp4", shutil.copy("walk.mp4", "a@b c.mp4"), draw=False).folder
    page.goto((folder / "report.html").absolute().as_uri())
    click(page.locator(".paths").last, (155, 2), (155, 238))
    assert [len(source["lines"]) for source in recounted(page)["sources"]] == [0, 1]
