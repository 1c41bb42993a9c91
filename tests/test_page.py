"""The server's page in a real browser, on a phone and on a desktop."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from oodnas.documents.server import files
from oodnas.documents.server.models import Served
from oodnas.documents.server.suggestions import Suggestions
from tests.serving import KEY, LONG_FILE, running, shouting, suggested

SUBTITLE = "1\n00:00:01,000 --> 00:00:02,000\nA café.\n"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def tab():
    """The tests share it. Each server has a new port, and so its own storage."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed; make browser installs it")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server"]).new_page()
        tab.clock.install()
        yield tab


@pytest.fixture(params=[(390, 720), (1280, 800)], ids=["phone", "desktop"])
def page(tab, request):
    (width, height), errors = request.param, []
    tab.goto("about:blank")  # the last test's page would go on calling its own server
    tab.set_viewport_size({"width": width, "height": height})
    tab.on("pageerror", record := lambda error: errors.append(error))
    yield tab
    tab.remove_listener("pageerror", record)
    assert (errors, tab.evaluate("document.documentElement.scrollWidth") <= width) == ([], True)


@pytest.fixture
def translator(page):
    """The translator of a server whose page is open."""
    with running([model := shouting()]) as url:
        page.goto(url)
        expect(page.locator("#source")).to_be_focused()
        yield model.translator


def enter(page, text, translation=None):
    page.locator("#source").fill(text)
    page.clock.fast_forward(300)
    if translation is not None:
        expect(page.locator("#target")).to_have_text(translation)


def expect_message(page, text, selector="#error"):
    expect(page.locator(selector)).to_contain_text(text)
    expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)


def clipboard(page):
    page.locator("#source").fill("")
    page.keyboard.press("ControlOrMeta+v")
    return page.locator("#source").input_value()


def upload(page, name, content):
    page.locator("#file").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def downloaded(page, name):
    """Return the file behind a link, which must be the next to be downloaded."""
    link = page.get_by_role("link", name=f"Download {name}")
    link.wait_for()
    with page.expect_download(lambda download: download.suggested_filename == name) as download:
        link.click()
    return download.value.path().read_text()


def test_the_page_works_by_keyboard_and_loads_nothing_from_elsewhere(page, trained):
    model, addresses = Served.load(str(trained.model), "cpu"), []
    source = trained.read_test("in_domain")[0][0][0]
    (translation,) = model.translator.translate([source])
    page.on("request", lambda request: addresses.append(request.url))
    with running([model]) as url:
        page.goto(url)
        expect(page.get_by_label(model.about["source"]["name"], exact=True)).to_be_focused()
        page.keyboard.insert_text(source)
        expect(page.locator("#target")).to_have_text(translation)
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#done")).to_have_text("Copied")
        alternative = page.locator("#alternatives button").first.text_content()
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#target")).to_have_text(alternative)
        assert clipboard(page) == translation
        expect(page.locator("#tests")).to_contain_text(f"{trained.read_results()['tests']['abroad']['chrf']:.1f}")
        expect(page.locator("#data")).to_contain_text("pairs from generated text")
    assert {address.startswith(url) for address in addresses} == {True}


def test_users_text_stays_text_and_takes_its_own_direction(page):
    markup = '<IMG SRC=X ONERROR="document.title=1">'
    with running([shouting(data=markup, failures=[markup])]) as url:
        page.goto(url)
        for text, direction in ((markup, "ltr"), ("مرحبا بالعالم", "rtl")):
            enter(page, text, text.upper())
            expect(page.locator("#target")).to_have_css("direction", direction)
        upload(page, f"{markup}.csv", b"a")
        expect_message(page, "is a table", "#file-status li:last-child")
        upload(page, "a.md", f"---\ntitle: {markup}\n---\nA dog.".encode())
        expect_message(page, 'Passages left untranslated: 1 (line 2: "<IMG', "#file-status li:last-child")
        assert (page.locator("img").count(), page.title()) == (0, "Translator")


@pytest.mark.parametrize("has_clipboard", [True, False])
def test_copy_never_takes_the_translation_of_earlier_text(page, translator, has_clipboard):
    if not has_clipboard:
        page.evaluate("delete Navigator.prototype.clipboard")
    new = f"New, with{'out' * (not has_clipboard)}.\n\nAt {page.viewport_size['width']}."  # no test has copied this
    enter(page, "Old.", "OLD.")
    translator.hold()
    script = "(area, text) => { area.value = text; area.oninput(); return document.querySelector('#copy').disabled }"
    assert page.locator("#source").evaluate(script, new)
    translator.turns.release(9)
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#done")).to_have_text("Copied")
    assert clipboard(page) == new.upper()


def test_the_translation_outlasts_a_stopped_server_and_a_changed_key(page):
    with running([shouting()]) as url:
        page.goto(url)
        enter(page, "One.", "ONE.")
    enter(page, "One. Two.")
    page.evaluate("scrollTo(0, 9999)")
    expect_message(page, "cannot be reached")
    expect(page.locator("#target")).to_have_text("ONE.")
    expect(page.locator("#copy")).to_be_disabled()
    with running([shouting()], port=urlsplit(url).port):
        page.clock.fast_forward(2000)
        expect(page.locator("#target")).to_have_text("ONE. TWO.")
        expect(page.locator("#error")).to_be_hidden()
    for key in (KEY, "another key"):
        with running([shouting()], key, port=urlsplit(url).port):
            enter(page, key)
            page.clock.fast_forward(2000)
            expect(page.get_by_label("API key")).to_be_in_viewport()
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("#target")).to_have_text(key.upper())
            expect(page.locator("#error")).to_be_hidden()


def test_a_hung_server_gets_a_message(page, translator):
    translator.hold()
    enter(page, "Slow.")
    translator.batches.get(timeout=30)
    page.clock.fast_forward(10_000)
    expect_message(page, "not answering")
    translator.turns.release(9)
    expect(page.locator("#target")).to_have_text("SLOW.")
    expect(page.locator("#error")).to_be_hidden()


def test_alternatives_are_by_sentence_and_a_choice_outlasts_typing_and_a_reload(page):
    with running([shouting(), shouting("fr")], KEY) as url:
        page.goto(url)
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        page.get_by_label("Languages").select_option("fr de")
        enter(page, "Le Dr. Roux dort. Il pleut.", "LE DR. ROUX DORT. IL PLEUT.")
        page.get_by_role("button", name="LE DR. ROUX DORT. 2").click()
        page.locator("#target span").last.click()
        expect(page.locator("#alternatives button")).to_have_text(["IL PLEUT. 1", "IL PLEUT. 2"])
        enter(page, "Oui! Le Dr. Roux dort. Il neige.", "OUI! LE DR. ROUX DORT. 2 IL NEIGE.")
        page.reload()
        expect(page.locator("#target")).to_have_text("OUI! LE DR. ROUX DORT. 2 IL NEIGE.")
        expect(page.locator("#source")).to_have_value("Oui! Le Dr. Roux dort. Il neige.")
        expect(page.get_by_label("Languages")).to_have_value("fr de")


def test_doubtful_words_are_marked_in_their_own_sentence(page, translator):
    enter(page, "A dog. The ZOO has a ZOO.", "A DOG. THE ZOO HAS A ZOO.")
    for side in ("#marks", "#target"):
        expect(page.locator(f"{side} mark")).to_have_text(["ZOO", "ZOO"])
    expect(page.locator("#target .unsure")).to_have_text("THE ZOO HAS A ZOO.")
    expect(page.locator("#check")).to_be_hidden()
    page.get_by_role("button", name="Next sentence").click()
    expect_message(page, "ZOO unknown", "#doubts")
    expect(page.locator("#unsure")).to_be_visible()
    enter(page, "A long line with a ZOO. " * 9 + "\n")
    expect(page.locator("#marks mark")).to_have_count(9)
    heights = page.evaluate("['source', 'marks'].map((id) => document.getElementById(id).scrollHeight)")
    assert heights[0] == pytest.approx(heights[1], abs=1)  # so both break their lines alike


def test_with_a_beam_of_one_the_page_asks_for_no_alternatives(page):
    with running([model := shouting(alternatives=0)]) as url:
        page.goto(url)
        enter(page, "One.", "ONE.")
        enter(page, "One. Two.", "ONE. TWO.")
        expect(page.get_by_role("button", name="Correct")).to_be_hidden()  # nor is there a file for suggestions
    assert list(model.translator.batches.queue) == [(["One."], 1), (["Two."], 1)]


def test_a_correction_is_saved_and_stays_on_the_page(page, tmp_path):
    with running([shouting()], suggestions=Suggestions(path := tmp_path / "a.jsonl")) as url:
        page.goto(url)
        enter(page, "One. Two.", "ONE. TWO.")
        page.get_by_role("button", name="Correct").click()
        page.get_by_label("Your translation").fill("Eins.")
        page.get_by_role("button", name="Save").click()
        expect_message(page, "Saved", "#done")
        enter(page, "One. Three.", "Eins. THREE.")
    assert suggested(path, "en", "de") == [("One.", "Eins.")]


def test_all_dropped_files_come_back_and_their_links_outlast_the_server(page):
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with running([shouting()]) as url:
        page.goto(url)
        expect(page.locator("#source")).to_be_focused()
        with page.expect_download() as first:
            page.evaluate(script, [["page.md", "# A dog\n"], ["a.txt", "A cat\n"], ["film.en.srt", SUBTITLE]])
        expect(page.get_by_role("link")).to_have_count(3)
    assert (first.value.suggested_filename, first.value.path().read_text()) == ("page.de.md", "# A DOG\n")
    assert (downloaded(page, "a.de.txt"), downloaded(page, "film.de.srt")) == ("A CAT\n", SUBTITLE.upper())


def test_a_long_file_shows_its_progress_and_can_be_cancelled(page, translator):
    translator.hold()
    upload(page, "long.txt", LONG_FILE.encode())
    translator.turns.release()
    batches = [translator.batches.get(timeout=30)[0] for _ in range(2)]
    page.clock.fast_forward(1000)
    expect(page.get_by_role("progressbar")).to_have_js_property("value", len(batches[0]) / 140)
    expect(page.get_by_role("progressbar")).to_be_in_viewport()
    page.get_by_role("button", name="Cancel").click()
    expect_message(page, "long.txt was cancelled", "#file-status")
    with page.expect_response("**/sentences"):  # by which time the server has seen the upload's client leave
        enter(page, "Next.")
    translator.turns.release(9)
    expect(page.locator("#target")).to_have_text("NEXT.")
    assert {text for texts, _ in translator.batches.queue for text in texts} == {"Next."}


def test_a_file_that_fails_says_what_to_do_on_the_page(page, translator, monkeypatch):
    last = "#file-status li:last-child"
    for name, content, advice in (
        ("a.pdf", b"%PDF-1.7\n\0", "Paste its text"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "Type or paste its words"),
        ("old.srt", SUBTITLE.encode("cp1252"), "Choose the kind of text"),
    ):
        upload(page, name, content)
        expect_message(page, advice, last)
    expect(page.locator("#file-status")).not_to_contain_text("--")
    with monkeypatch.context() as patch:
        patch.setattr(files, "KEPT_BYTES", 0)
        page.get_by_role("button", name="Translate it").click()
        expect_message(page, "was lost", last)
    page.get_by_role("button", name="Try again").click()
    assert downloaded(page, "old.de.srt") == SUBTITLE.upper()
