"""The page in headless Chromium."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from samediff import ComputationGraph, DataSet, nn, train, ui
from samediff.ui import _listener
from tests.ui.parts import DATA, MARKUP, X, Y, mlp, summaries

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
for module in ("fastapi", "plotly", "uvicorn"):
    pytest.importorskip(module)

PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, address, home):
    """A page that must report no error, run no name, and ask for nothing outside `home`."""
    faults, allowed = [], (home, "data:", "blob:")
    with browser.new_page(viewport={"width": 1400, "height": 900}) as page:
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(allowed) or faults.append(asked.url))
        page.goto(address)
        page.wait_for_selector("body[data-shows]")
        yield page
        assert page.evaluate("window.ran ?? document.querySelector('img')") is None
        expect(page.locator("#problems")).to_be_empty()
    assert faults == []


def card(page, title):
    return page.locator(f".card:has(> h3:text-is({title!r}))")


def drawn(page, title):
    """The y values of each curve of a chart, by its name."""
    plot = card(page, title).locator(".js-plotly-plot")
    return plot.evaluate("plot => Object.fromEntries(plot.data.map((x) => [x.name, x.y]))")


def wait_for_curve(page, length):
    test = "n => document.querySelector('.plot')?.data?.some((x) => x.x.length === n)"
    page.wait_for_function(test, arg=length)


def test_the_page_follows_a_live_run(browser, server, path, monkeypatch):
    monkeypatch.setattr(_listener, "_SECONDS_BETWEEN_WRITES", 0)
    scores = []

    class Onlooker(train.Listener):
        def on_iteration(self, model, iteration):
            scores.append(iteration.score)
            if len(scores) in (5, 11):
                wait_for_curve(page, len(scores))
                assert drawn(page, "Score")["training"] == pytest.approx(scores)
                expect(page.locator("header .state")).to_have_text("running")

    net = mlp()
    net.param_table["0_b"] = np.where(np.arange(40) < 30, -100, 1)
    with opened(browser, server.url, server.url) as page:
        expect(page.locator("h1")).to_have_text("No runs yet")
        listener = ui.StatsListener(path, 2, name="live", validation=DATA)
        net.fit(X, Y, epochs=3, listeners=[listener, Onlooker()])
        expect(page.locator("header .state")).to_have_text("finished")
        wait_for_curve(page, 12)
        assert drawn(page, "Score")["validation"][-1] == pytest.approx(net.score(DATA))
        assert drawn(page, "Speed")["examples per second"][-1] > 0

        expect(page.locator(".finding")).to_contain_text("Dead ReLUs")
        page.locator(".finding a").click()
        expect(page.locator(".graph .chosen.flagged")).to_contain_text("Dense 0")
        assert drawn(page, "Dead units")["dead"][-1] == 0.75
        page.locator(".graph").get_by_label("Output 1").click()
        page.wait_for_selector("body[data-shows$='layers/2']")
        assert drawn(page, "Learning rate")["W"] == pytest.approx([0.1] * 6)
        page.get_by_label("Iteration").fill("0")
        expect(page.locator(".moment")).to_contain_text("at iteration 0")
        counts = np.histogram(mlp().param_table["1_W"], 32)[0]
        assert drawn(page, "W parameters")[""] == pytest.approx(counts / counts.sum())


@pytest.mark.thorough
def test_the_token_zooming_in_and_runs_side_by_side(browser, sample):
    scores = (
        mlp(0.25).fit(X, Y, epochs=250, listeners=[ui.StatsListener(sample, name="long")]).scores
    )
    server = ui.serve(sample, port=0, token="word")
    with server, opened(browser, server.link(), server.url) as page:
        assert "word" not in page.url
        wait_for_curve(page, 250)
        box = card(page, "Score").locator(".nsewdrag").bounding_box()
        page.mouse.move(box["x"] + 100, box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 50, steps=2)
        page.mouse.up()
        page.wait_for_function("() => document.querySelector('.plot').data.length === 1")
        x, y = page.evaluate("['x', 'y'].map((k) => document.querySelector('.plot').data[0][k])")
        assert x[0] > 0
        assert y == pytest.approx(scores[x[0] : x[-1] + 1])

        page.get_by_title("Compare sample").click()
        expect(page.locator("h1")).to_have_text("2 runs side by side")
        assert [*drawn(page, "Score")] == ["long", "sample"]
        row = page.locator("tr", has_text="Updater").locator("td")
        expect(row).to_have_text(["Sgd(lr=0.25)", "Sgd(lr=0.1)"])
        expect(page.locator("tr", has_text="Device")).to_have_count(0)


@pytest.mark.thorough
def test_a_search_shows_its_trials_and_the_best(browser, study, server):
    with opened(browser, server.url, server.url) as page:
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator("tbody td:first-child")).to_have_text(["3", "0", "4", "1", "2"])
        expect(page.locator("tbody tr").last).to_contain_text(MARKUP)
        expect(card(page, "Best settings")).to_contain_text(f"width{study.best_params['width']}")
        assert drawn(page, "Trials")["best so far"] == [0.5, 0.75, 0.75]
        expect(card(page, "kind").locator(".xtick", has_text="script")).to_have_text(MARKUP)
        page.get_by_role("button", name="Trial", exact=True).click()
        expect(page.locator("tbody td:first-child")).to_have_text([*"01234"])


@pytest.mark.thorough
def test_an_export_needs_no_server_and_names_stay_text(browser, server, path, tmp_path):
    layers = {
        MARKUP: (nn.Conv2D(2, 3, padding="same", activation="relu"), "image"),
        "sum": (nn.Merge(), MARKUP, "image"),
        "out": (nn.Output(2), "sum"),
    }
    net = ComputationGraph({"image": nn.ImageInput(5, 6, 1)}, layers, ["out"], seed=0)
    net.class_names = [MARKUP, "other"]
    images = np.linspace(0, 1, 60).reshape(2, 1, 5, 6)
    listener = ui.StatsListener(path, name=MARKUP)
    net.fit(DataSet(images, [0, 1]), epochs=3, listeners=[listener])
    listener.add({MARKUP: 1}, 3)
    key = summaries(path)[0]["id"]
    page = browser.new_page()
    (file := tmp_path / "run.html").write_bytes(
        page.request.get(f"{server.url}/api/runs/{key}/export").body()
    )
    page.close()
    server.stop()

    with opened(browser, file.as_uri(), file.as_uri()) as page:
        for place in ("h1", ".entry b"):
            expect(page.locator(place)).to_have_text(MARKUP)
        expect(card(page, "Setup")).to_contain_text(f"{MARKUP}, other")
        expect(page.locator("h3", has_text=MARKUP)).to_have_count(1)
        ratios = card(page, "Update-to-parameter ratio")
        expect(ratios.locator("> .legend")).to_contain_text(f"{MARKUP} W")
        ratios.locator(".nsewdrag").hover(force=True)
        expect(ratios.locator(".hoverlayer")).to_contain_text(MARKUP[:20])

        page.get_by_text("Layers", exact=True).first.click()
        expect(page.locator("h3").first).to_contain_text(MARKUP)
        expect(page.locator(".pictures canvas")).to_have_count(2)
        page.locator(".graph").get_by_label("image", exact=True).click()
        expect(page.locator(".pictures canvas")).to_have_count(1)
        pixels = "c => [...c.getContext('2d').getImageData(0, 0, 6, 5).data]"
        levels = page.locator(".pictures canvas").evaluate(pixels)[::4]
        assert levels == pytest.approx(np.linspace(0, 255, 30), abs=0.51)
