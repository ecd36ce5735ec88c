"""The explorer in headless Chromium, against a real server built with -DBASALT_PAGE=ON."""

import base64
import http.client
import re
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

from support import pprof
from support.client import T0

SECOND = 10**9
ROW_HEIGHT = 20
HOSTILE = '<img src=x onerror="document.title=1">\'"\\\x1b[31m&amp;'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of the content policy, or a request to another host."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, timezone_id="UTC")
    page = context.new_page()
    problems, hosts = [], set()
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
    page.on("request", lambda request: hosts.add(urlsplit(request.url.removeprefix("blob:")).netloc))
    yield page
    context.close()
    assert not problems
    assert len(hosts) == 1


@pytest.fixture(scope="module")
def shop(module_server):
    """Two releases of one service, a minute each. In the second, `render` takes three times as long."""
    for minute, version in enumerate(["1", "2"]):
        for second in (10, 40):
            profile = pprof.Profile(time_ms=T0 + (60 * minute + second) * 1000)
            profile.add("main;handle;query", 3 * SECOND, span_id="00000000000000aa")
            profile.add("main;handle;render", (1 + 2 * minute) * SECOND)
            module_server.client.ingest(f"shop{{version={version}}}", profile).ok()
    return module_server


def visit(page, server, **state):
    page.goto(f"{server.url}/#{urlencode({'from': T0, 'until': T0 + 120_000, **state}, doseq=True)}")


def state_of(page):
    return parse_qs(page.evaluate("location.hash.slice(1)"))


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def expect_rows(page, title, *rows):
    """The table's rows start with these texts."""
    expect(panel(page, title).locator("tbody tr")).to_have_text([re.compile("^" + re.escape(row)) for row in rows])


def point_at(page, title, fraction, depth):
    """Moves the mouse to a frame, once the graph has loaded, and gives the tooltip."""
    canvas = panel(page, title).and_(page.locator('[aria-busy="false"]')).locator("canvas")
    canvas.hover()
    canvas.hover(position={"x": canvas.bounding_box()["width"] * fraction, "y": (depth + 0.5) * ROW_HEIGHT})
    return page.locator(".tooltip")


def add_filter(scope, label, value):
    scope.get_by_role("button", name="+ Filter").click()
    scope.get_by_label("Label", exact=True).select_option(label=label)
    scope.get_by_label("Value").fill(value)
    scope.get_by_label("Value").press("Enter")


def drag(page, title, start, end):
    area = panel(page, title).locator(".u-over")
    area.hover()
    box = area.bounding_box()
    page.mouse.move(box["x"] + box["width"] * start, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * end, box["y"] + 40, steps=3)
    page.mouse.up()


def drop(page, name, content):
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])


def export(page, title) -> bytes:
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name=title).click()
    return Path(download.value.path()).read_bytes()


def test_a_newcomer_drops_a_file_and_sees_its_flame_graph(page, server):
    page.goto(server.url)
    expect(page.get_by_text(f"basalt upload cpu.pprof --service checkout --url {server.url}")).to_be_visible()
    drop(page, "notes.txt", b"main;a 1\nno count here\n")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"notes\.txt: .*line 2"))

    drop(page, "my app.pb.gz", pprof.Profile(time_ms=T0).add("main;work", 2 * SECOND).gzipped())
    expect(point_at(page, "Flame graph", 0.5, 2)).to_contain_text("workTotal2 s100.0%")
    assert state_of(page)["service"] == ["my_app"]


def test_filters_and_the_timeline_narrow_the_data_and_survive_a_reload(page, shop):
    visit(page, shop, service="shop")
    expect_rows(page, "Top functions", "query12 s 60.0%", "render8 s 40.0%", "handle", "main")
    page.get_by_label("Group by").select_option("version")
    expect(panel(page, "Timeline").locator(".legend button")).to_have_text(["2", "1"])

    page.get_by_role("button", name="+ Filter").click()
    expect(page.locator("datalist option")).not_to_have_count(0)
    page.keyboard.press("Escape")
    add_filter(page, "version", "1")
    expect_rows(page, "Top functions", "query6 s", "render2 s", "handle", "main")
    expect(panel(page, "Timeline").locator(".legend button")).to_have_text(["1"])
    drag(page, "Timeline", 0.02, 0.2)
    expect_rows(page, "Top functions", "query3 s", "render1 s", "handle", "main")
    add_filter(page, "span ID", "00000000000000aa")
    page.reload()
    expect_rows(page, "Top functions", "query3 s 100.0%", "handle", "main")
    page.go_back()
    expect_rows(page, "Top functions", "query3 s", "render1 s", "handle", "main")


def test_search_history_and_exports(page, shop):
    visit(page, shop, service="shop")
    page.get_by_role("button", name="render").click()
    area = panel(page, "History").locator(".u-over")
    area.hover()
    area.hover(position={"x": area.bounding_box()["width"] * 99.5 / 120, "y": 20})
    expect(page.locator(".tooltip")).to_contain_text(re.compile(r"total3 s\s*self3 s"))

    page.keyboard.press("/")
    page.keyboard.type("REND")
    expect(panel(page, "Flame graph")).to_contain_text("40.0% matches")
    expect_rows(page, "Top functions", "render")
    stacks = {"main;handle;query": 12 * SECOND, "main;handle;render": 8 * SECOND}
    assert pprof.parse(export(page, "pprof")).stacks() == stacks
    assert export(page, "Folded text").decode().splitlines() == [f"{stack} {n}" for stack, n in stacks.items()]


def test_zooming_in_opens_up_other(page, module_server):
    wide = "".join(f"main;big;f{i} 2\n" for i in range(16_384))
    small = "".join(f"main;small;g{i:04} 1\n" for i in range(4000))
    module_server.client.ingest("wide", wide + small, from_=T0).ok()
    visit(page, module_server, service="wide")
    expect(point_at(page, "Flame graph", 0.95, 3)).to_contain_text("otherTotal40 s")
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    expect(point_at(page, "Flame graph", 0.505, 3)).to_contain_text(re.compile(r"g20\d\dTotal10 ms"))
    assert state_of(page)["zoom"] == ["main", "small"]


def test_the_flame_graph_works_from_the_keyboard(page, shop):
    visit(page, shop, service="shop")
    point_at(page, "Flame graph", 0.5, 2)
    canvas = panel(page, "Flame graph").locator("canvas")
    for key, name in [("ArrowDown", "query"), ("ArrowRight", "render")]:
        canvas.press(key)
        expect(page.locator(".tooltip")).to_contain_text(name)
    canvas.press("Enter")
    assert state_of(page)["zoom"] == ["main", "handle", "render"]
    canvas.press("Escape")
    assert "zoom" not in state_of(page)


def test_ranges_and_selectors_are_compared(page, shop):
    visit(page, shop, service="shop")
    page.get_by_role("button", name="Compare").click()
    expect(panel(page, "Changes")).to_contain_text("render25.0% → 50.0%+25.00 pt")
    expect(point_at(page, "Difference", 0.9, 3)).to_contain_text("renderTotal2 s25.0% →6 s50.0%+25.00 pt")

    add_filter(panel(page, "Baseline"), "version", "2")
    expect(panel(page, "Changes")).to_contain_text("render50.0% → 40.0%−10.00 pt")
    drag(page, "Comparison", 0.02, 0.45)
    expect(panel(page, "Changes")).to_contain_text("render50.0% → 25.0%−25.00 pt")


def test_a_gauge_is_shown_as_an_average(page, module_server):
    for second, size in [(10, 1 << 20), (20, 3 << 20)]:
        profile = pprof.Profile("inuse_space:bytes", period_type="space:bytes", time_ms=T0 + second * 1000)
        module_server.client.ingest("heap", profile.add("cache", size)).ok()
    visit(page, module_server, service="heap")
    expect(panel(page, "Flame graph")).to_contain_text("average of 2 snapshots")
    expect_rows(page, "Top functions", "cache2 MiB")


def test_an_empty_range_leads_to_the_data_and_a_mistake_shows_the_servers_message(page, shop):
    visit(page, shop, service="shop", **{"from": int(time.time()) * 1000, "until": "now"})
    page.get_by_role("button", name="Show the latest data").click()
    expect_rows(page, "Top functions", "query12 s", "render8 s", "handle", "main")
    add_filter(page, "trace ID", "xyz")
    expect(panel(page, "Flame graph").get_by_role("alert")).to_contain_text("xyz")


def test_the_jvm_view_shows_a_recording_and_names_what_is_missing(page, shop, fixtures):
    visit(page, shop, service="shop", view="jvm")
    expect(page.get_by_text("settings=profile")).to_be_visible()
    page.get_by_label("Upload").set_input_files(fixtures / "jfr/jdk17-g1.jfr.gz")
    expect(panel(page, "Top functions").locator("tbody tr").first).to_be_visible()
    page.get_by_role("button", name="JVM", exact=True).click()

    pauses = shop.client.total("jvm_gc:pauses:count::")
    expect(panel(page, "GC pauses").locator("tr").first).to_have_text(f"Pauses{pauses}")
    expect(panel(page, "Heap").locator(".legend button")).to_have_text(["before GC", "after GC", "committed"])
    expect(point_at(page, "Pause phases", 0.5, 1)).to_contain_text("G1")
    expect(panel(page, "GC statistics")).to_contain_text("B/s")
    add_filter(page, "pyroscope_spy", "none")
    expect(panel(page, "Pauses")).to_contain_text("jdk.GCPhasePause#enabled=true")


def test_hostile_names_stay_text(page, module_server):
    profile = pprof.Profile(time_ms=T0 + 1000).add(["main", HOSTILE], SECOND)
    module_server.client.push(({"service_name": HOSTILE, HOSTILE: HOSTILE}, profile)).ok()
    visit(page, module_server, service=HOSTILE, groupBy=HOSTILE, function=HOSTILE)
    expect_rows(page, "Top functions", HOSTILE, "main")
    expect(point_at(page, "Flame graph", 0.5, 2)).to_contain_text(HOSTILE)
    panel(page, "Timeline").locator(".legend").get_by_text(HOSTILE).click()
    page.reload()
    expect(page.locator(".chip")).to_contain_text(f"{HOSTILE} = {HOSTILE}")
    expect_rows(page, "Top functions", HOSTILE, "main")
    expect(page.locator("img")).to_have_count(1)  # the logo

    svg = ElementTree.fromstring(export(page, "SVG"))
    assert HOSTILE.replace("\x1b", "\\x1b") in [element.text for element in svg.iter()]


def test_the_theme_follows_the_system_until_it_is_chosen(page, shop):
    page.emulate_media(color_scheme="dark")
    visit(page, shop, service="shop")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="Light").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_a_server_with_tokens_asks_for_one(page, start_server, tmp_path):
    token = "a-token-for-this-test-only"
    (tmp_path / "auth.yaml").write_text(f"tokens: [{{token: {token}, rights: [read]}}]\n")
    page.goto(start_server("--auth-file", tmp_path / "auth.yaml").url)
    page.get_by_label("Token", exact=True).fill("wrong")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("alert")).to_contain_text("token")
    page.get_by_label("Token", exact=True).fill(token)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("No profiles yet")).to_be_visible()
    assert token not in page.url


@pytest.fixture
def prefixed_url(shop):
    """A reverse proxy that serves the shop's server under /tools/basalt/ and nowhere else."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/tools/basalt/"):
                return self.send_error(404)
            upstream = http.client.HTTPConnection(shop.address)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream.request(self.command, self.path.removeprefix("/tools/basalt"), body, dict(self.headers))
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())
            upstream.close()

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}/tools/basalt/"
        proxy.shutdown()


def test_the_page_works_under_a_path_prefix(page, prefixed_url):
    page.goto(f"{prefixed_url}#service=shop&from={T0}&until={T0 + 120_000}")
    expect_rows(page, "Top functions", "query12 s", "render8 s", "handle", "main")
    expect(page.locator(".top")).to_have_css("display", "flex")
