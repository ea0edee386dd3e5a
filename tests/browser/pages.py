"""Uses the pages of tests/workloads/pages/awkward.c in headless Chromium: pages.py report|view URL."""

import re
import shutil
import sys

from playwright.sync_api import expect, sync_playwright

NAME = "</script><img src=x onerror=alert(1)>\"'&amp;"
LABELS_PX, AXIS_PX, LANE_PX = 190, 24, 24
# Rank 0's regions and MPI calls, then rank 1's.
RANK_0_MPI = 1
expect.set_options(timeout=30_000)


def colours(canvas):
    return canvas.evaluate(
        "c => new Set(new Uint32Array(c.getContext('2d').getImageData(0, 0, c.width, c.height).data.buffer)).size"
    )


def report(page):
    expect(page.locator("#finding-1")).to_contain_text(re.compile("rank 1", re.IGNORECASE))
    for section in ["efficiency", "heat", "breakdown", "iterations", "matrix", "calls", "quality"]:
        expect(page.locator(f"section#{section}")).to_be_visible()
    for section in ["kernels", "roofline"]:
        expect(page.locator(f"section#{section}")).to_have_count(0)

    expect(page.locator("#evidence-1")).not_to_be_in_viewport()
    page.locator("#finding-1").get_by_text("See the evidence").click()
    expect(page.locator("#evidence-1")).to_be_in_viewport()
    expect(page.locator("#evidence-1")).to_contain_text(NAME)
    assert "\x1b" not in page.content()
    expect(page.locator("img")).to_have_count(0)

    # Rank 1 sent rank 0 twenty messages of 1,000 bytes, and got none.
    matrix = page.locator("#matrix heat-grid")
    canvas = matrix.locator("canvas")
    cells = matrix.evaluate("grid => grid.box")
    for row, column, title in [(1, 0, "from 1, to 0: ~20.0 kB"), (0, 1, "from 0, to 1: no message")]:
        x, y = cells["left"] + (column + 0.5) * cells["cellWidth"], (row + 0.5) * cells["cellHeight"]
        canvas.hover(position={"x": x, "y": y})
        expect(matrix).to_have_attribute("title", title)
    assert colours(page.locator("#heat canvas")) > 2


def settled(page):
    expect(page.locator("#lanes")).to_have_attribute("aria-busy", "false")


def zoomed(page, action):
    with page.expect_response(lambda response: "/overlay" in response.url) as answer:
        action()
    settled(page)
    start, end = (int(re.search(f"{name}=(-?[0-9]+)", answer.value.url)[1]) for name in ["from", "to"])
    return end - start, answer.value.json()


def view(page):
    report(page)
    settled(page)
    canvas = page.locator("#lanes canvas")
    half_ns, _ = zoomed(page, page.locator("#zoom-in").click)
    whole_ns, overlay = zoomed(page, page.locator("#zoom-all").click)
    assert abs(whole_ns - 2 * half_ns) <= 2
    assert len(overlay["arrows"]) == 20 and overlay["path"]

    page.fill("#search", "mpi_RECV")
    _, overlay = zoomed(page, lambda: page.press("#search", "Enter"))
    expect(page.locator("#found")).to_have_text("20 found")
    assert any(lane == RANK_0_MPI for lane, _, _ in overlay["waits"])
    details = page.locator("#details")
    expect(details).to_contain_text("MPI_Recv")

    # The call that was found lies in the middle of its lane, and a region in the lane above.
    x = (LABELS_PX + canvas.bounding_box()["width"]) / 2
    canvas.click(position={"x": x, "y": AXIS_PX + (RANK_0_MPI - 0.6) * LANE_PX})
    expect(details).to_contain_text(NAME)
    canvas.click(position={"x": x, "y": AXIS_PX + (RANK_0_MPI + 0.4) * LANE_PX})
    for fact in ["MPI_Recv", "1.00 kB", "awkward.c", "late_sender"]:
        expect(details).to_contain_text(fact)

    page.fill("#search", "no such name")
    page.press("#search", "Enter")
    expect(page.locator("#found")).to_have_text("0 found")
    worst_ns, _ = zoomed(page, page.locator("#finding-1").get_by_text("worst case").click)
    assert worst_ns < whole_ns

    for sql, place, text in [
        ("SELECT DISTINCT name FROM regions", "#sql-result", NAME),
        ("FROM range(1000000000)", "#sql-status", "The first 500 rows"),
        ("FROM read_text('/etc/passwd')", "#sql-status", "disabled"),
        ("DELETE FROM raw.regions", "#sql-status", re.compile("read-only|cannot be changed")),
    ]:
        page.fill("#sql-text", sql)
        page.locator("#sql-form button").click()
        expect(page.locator(place)).to_contain_text(text)
    expect(page.locator("img")).to_have_count(0)


def main(kind, url):
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
        page.goto(url)
        try:
            {"report": report, "view": view}[kind](page)
        finally:
            assert not faults, faults


main(*sys.argv[1:])
