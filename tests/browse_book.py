"""Uses the book in a browser, as a reader would. The task `browsed` calls it once the book is built."""

import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urldefrag

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]
BOOK = ROOT / "build/book"
SOURCES = [*ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb"), ROOT / "index.md", ROOT / "CHANGELOG.md"]
PAGES = sorted(source.relative_to(ROOT).with_suffix(".html").as_posix() for source in SOURCES)
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
# What reaches beyond the article, or holds more than it shows.
CLIPPED = """() => {
  const article = document.querySelector("article"), page = article.getBoundingClientRect();
  const parts = "pre, table, th, td, img, input, mjx-math, .output, .sig, .verdict, p, li";
  return [...article.querySelectorAll(parts)].filter((part) => {
    const box = part.getBoundingClientRect();
    const overflows = part.clientWidth && part.scrollWidth > part.clientWidth + 2 && !part.matches("mjx-math");
    return box.width && (box.left < page.left - 1 || box.right > Math.min(page.right, innerWidth) + 1 || overflows);
  }).map((part) => part.outerHTML.slice(0, 150));
}"""
SETTLE = """async () => {
  document.querySelectorAll("article details").forEach((fold) => (fold.open = true));
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  await new Promise(requestAnimationFrame);  // the side bars slide in after a resize, and narrow the page
  await Promise.allSettled(document.getAnimations().map((slide) => slide.finished));
  for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
}"""
expect.set_options(timeout=30_000)  # other checks run beside this one


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def tab(browser):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=BOOK)) as server:
        Thread(target=server.serve_forever).start()
        yield browser.new_page(base_url=f"http://127.0.0.1:{server.server_port}/", reduced_motion="reduce")
        server.shutdown()


@pytest.fixture
def page(tab):
    """On a phone. A script that fails, fails the test."""
    errors = []
    tab.set_viewport_size(PHONE)
    tab.on("pageerror", note := lambda error: errors.append(error))
    yield tab
    tab.remove_listener("pageerror", note)
    assert not errors


def test_both_menus_lead_somewhere_on_a_phone(page):
    page.goto("index.html")
    page.locator(".primary-toggle:visible").click()
    page.get_by_role("dialog").get_by_role("link", name="11 · ").click()
    expect(page.locator("article h1")).to_contain_text("11 · Inspection")
    page.wait_for_load_state()
    page.locator(".secondary-toggle:visible").click()
    page.get_by_role("dialog").get_by_role("link", name="What was read").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("heading", name="What was read")).to_be_in_viewport()


def test_a_verdict_leads_to_the_cell_that_decides_it_and_back(page):
    page.goto("index.html")
    page.locator("a:has(.verdict)").first.click()
    expect(page.locator(":target")).to_contain_text("The next cell decides")
    expect(page.locator(":target")).to_be_in_viewport()
    page.locator(":target + .cell").get_by_text("Show the code that decides").click()
    expect(page.locator(":target + .cell .cell_input")).to_contain_text("run.claim(", use_inner_text=True)
    page.locator(":target a").first.click()
    expect(page.locator(".claims > :target .plot")).to_be_in_viewport()


def test_the_claims_page_has_every_claim_with_its_verdict(page):
    page.goto("docs/claims.html")
    claims = pd.read_csv(ROOT / "figures/claims.csv")
    judged = claims[claims.verdict != "illustration"]
    assert page.locator(".claims .statement b").all_inner_texts() == judged.claim.tolist()
    assert page.locator(".claims .verdict").all_inner_texts() == judged.verdict.tolist()
    assert page.locator(".claims .interval").count() == judged.low.count()
    assert page.locator(".illustrations a").count() == len(claims) - len(judged)


def test_a_notebook_can_be_downloaded(page):
    page.goto("notebooks/07_virtual_waves.html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the notebook").click()
    original = nbformat.read(ROOT / "notebooks" / download.value.suggested_filename, 4)
    code = [
        [cell for cell in notebook.cells if cell.cell_type == "code" and cell.id != "install"]
        for notebook in (nbformat.read(download.value.path(), 4), original)
    ]
    assert code[0] == code[1]


def test_dragging_a_slider_changes_the_picture(page):
    page.goto("notebooks/00_start_here.html")
    slider, picture = page.get_by_role("slider"), page.get_by_alt_text("Drag the time")
    before = picture.screenshot()
    slider.drag_to(slider, target_position={"x": 2, "y": 5})
    expect(slider).to_have_value("0")
    assert picture.screenshot() != before


def test_the_first_screen_has_a_film_that_plays_and_the_commands(page):
    page.set_viewport_size(LAPTOP)
    page.goto("index.html")
    films = page.get_by_alt_text("A film of")
    for part in (films.first, films.last, page.locator("pre").first):
        expect(part).to_be_in_viewport(ratio=1)
    first = films.first.screenshot()
    assert any(films.first.screenshot() != first for _ in range(100))


def test_a_search_quotes_the_text_round_the_word(page):
    page.goto("search.html?q=autoencoder")
    snippet = page.locator("#search-results li:has(a[href$='02_architectures.html']) .context").first
    expect(snippet).to_contain_text("autoencoder")
    expect(snippet).not_to_contain_text(re.compile("02 · |Contents|Download the|Show the code"), timeout=1000)


@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_clipped(page, name):
    page.goto(name)
    for screen in (PHONE, LAPTOP):
        page.set_viewport_size(screen)
        page.evaluate(SETTLE)
        assert page.evaluate(CLIPPED) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    assert not page.locator("mjx-merror, .math:not(:has(mjx-math))").count()


@pytest.fixture(scope="module")
def articles():
    return {BOOK / name: BeautifulSoup((BOOK / name).read_bytes(), "html.parser").article for name in PAGES}


def test_every_link_within_the_book_has_its_target(articles):
    """Sphinx checks its own links, but not those of our templates."""
    anchors = {path: {tag["id"] for tag in article.select("[id]")} for path, article in articles.items()}
    for path, article in articles.items():
        for link in article.select("a[href]:not([href^=http])"):
            file, anchor = urldefrag(unquote(link["href"]))
            target = (path.parent / file).resolve() if file else path
            assert target.exists() and (not anchor or anchor in anchors[target]), f"{link} in {path.name}"


def test_every_picture_is_described_in_words(articles):
    descriptions = [image.get("alt", "") for article in articles.values() for image in article.select("img")]
    assert len(descriptions) > 50 and not [text for text in descriptions if " " not in text]


def test_the_reference_gives_types_and_whole_sentences(articles):
    reference = articles[BOOK / "docs/api.html"]
    inspect = reference.find(id="thermolib.inspect").parent.text
    assert "fps: float | None" in inspect and "Returns" in inspect
    assert "The kind of test: flash" in reference.text
    assert not re.search(r"Return type|Type:|_SupportsArray", reference.text)
