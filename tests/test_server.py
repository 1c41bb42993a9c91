"""The server, on the loopback: its API through LibreTranslate's own clients, its guards, and its page in a browser."""

import asyncio
import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
import requests
import uvicorn
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import expect, sync_playwright

import oodnas
from benchmarks.serving import serving
from oodnas.documents.server import batching, files
from oodnas.documents.server.app import create_app
from oodnas.documents.server.limits import MAX_BODY, MAX_CHARACTERS, MAX_FILE, Refusal
from oodnas.documents.server.models import Models, Served
from oodnas.translation.translator import Translation
from tests.support import cli

KEY = "a key for the tests"
PAIR = {"source": "en", "target": "de"}


@pytest.fixture(autouse=True)
def without_a_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def relabelled(trained, folder, src, tgt):
    shutil.copytree(trained.model, folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"src": src, "tgt": tgt}))
    return Served.load(str(folder), "cpu")


@pytest.fixture(scope="module")
def models(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    return [relabelled(trained, folder / src, src, "de") for src in ("en", "fra")]


@pytest.fixture(scope="module")
def pairs(models, trained):
    sources = [source for source, _ in trained.read_test("in_domain")[0][:40]]
    return list(zip(sources, models[0].translator.translate(sources), strict=True))


@contextmanager
def running(models, key=None):
    server = uvicorn.Server(uvicorn.Config(create_app(Models(models), key, {}), log_level="critical", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def url(models):
    with running(models) as url:
        yield url


def post(url, path="translate", **options):
    answer = requests.post(url + path, timeout=60, **options)
    return answer.status_code, answer.json()


def test_libretranslates_clients_work_unchanged(url, pairs):
    (source, translation), client = pairs[0], LibreTranslateAPI(url)
    assert client.translate(source, "en", "de") == translation
    assert client.languages()[:2] == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": []},
    ]
    assert client.detect("Le chien court sur la plage avec son maître.")[0]["language"] == "fr"
    other = LibreTranslator("en", "de", api_key="any", custom_url=url)
    assert other.translate_batch([source, pairs[1][0]]) == [translation, pairs[1][1]]


def test_typed_lines_without_a_full_stop_are_not_joined(url, models, pairs):
    lines = [" ".join(source.lower().rstrip(".") for source, _ in pairs[:3]), pairs[3][0].lower().rstrip(".") + "."]
    wanted = "\n".join(models[0].translator.translate(lines))
    assert post(url, json=PAIR | {"q": "\n".join(lines)})[1] == {"translatedText": wanted}


def test_a_list_alternatives_html_and_auto(url, pairs):
    (first, one), (second, two) = pairs[:2]
    assert post(url, json=PAIR | {"q": [first, "", f"{first}\n{second}"]})[1] == {
        "translatedText": [one, "", f"{one}\n{two}"]
    }
    answer = post(url, data=PAIR | {"q": first, "alternatives": 2})[1]
    assert (answer["translatedText"], len(set(answer["alternatives"]) - {one})) == (one, 2)
    page = '<p title="{0}">{0}</p><code>kika</code>'
    assert post(url, json=PAIR | {"q": page.format(first), "format": "html"})[1] == {"translatedText": page.format(one)}
    answer = post(url, json={"q": "Le chien court sur la plage.", "source": "auto", "target": "de"})[1]
    assert answer["detectedLanguage"]["language"] == "fr"


def test_a_file_comes_back(url, pairs):
    upload = {"file": ("../mein ü.json", json.dumps({"a": pairs[0][0]}))}
    download = requests.get(post(url, "translate_file", data=PAIR, files=upload)[1]["translatedFileUrl"], timeout=60)
    assert download.json() == {"a": pairs[0][1]}
    assert download.headers["Content-Disposition"] == "attachment; filename*=utf-8''mein%20%C3%BC.de.json"


def test_every_interface_tells_of_the_passages_that_stay(url, trained, tmp_path, capsys):
    (path := tmp_path / "a.html").write_text('<p>kika</p><input type="submit" name="go" value="Send">')
    told, warning = {"count": 1, "places": ['"Send"']}, 'Passages left untranslated: 1 ("Send")'
    answer = post(url, "translate_file", data=PAIR, files={"file": ("a.html", path.read_text())})[1]
    assert (answer["untranslated"], answer["warning"]) == (told, warning)
    answer = post(url, json=PAIR | {"q": [path.read_text(), "<br>"], "format": "html"})[1]
    assert answer["untranslated"] == [told, {"count": 0, "places": []}]
    assert oodnas.translate_file(trained.model, path).untranslated == ['"Send"']
    assert cli("translate", trained.model, "--input", path, "--output", tmp_path / "b.html") == 0
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("translate", {"json": PAIR}, "q: Field required"),
        ("translate", {"json": PAIR | {"q": 5}}, "q: Input should be a valid string"),
        ("translate", {"json": PAIR | {"q": "\ud800"}}, "q: Input should be a valid string"),
        ("translate", {"json": {"q": "a", "source": "de", "target": "en"}}, "has en to de, fr to de"),
        ("translate", {"json": PAIR | {"q": "a", "alternatives": 99}}, "alternatives:"),
        ("translate", {"json": PAIR | {"q": "a" * (MAX_CHARACTERS + 1)}}, "at most 20000 characters"),
        ("translate", {"json": PAIR | {"q": ["a" * MAX_CHARACTERS] * 2}}, "characters together"),
        ("translate", {"json": ["a"]}, "must be a JSON object"),
        ("translate", {"data": b'{"q": '}, "not valid JSON"),
        ("translate", {"data": b"q=caf%E9&source=en&target=de"}, "not in UTF-8"),
        ("translate", {"data": bytes(MAX_BODY + 1)}, "is over 524,288 bytes"),
        ("translate", {"data": (bytes(2**16) for _ in range(9))}, "is over 524,288 bytes"),
        ("translate_file", {"data": PAIR, "files": {"file": ("a.json", "{}")}}, "a.json has nothing to translate"),
        ("translate_file", {"data": PAIR}, "multipart/form-data"),
        ("translate_file", {"data": PAIR, "files": {"file": ("a.csv", "a,b")}}, "a.csv is a table"),
        ("translate_file", {"data": PAIR, "files": {"file": ("a.json", "{")}}, "a.json is not valid JSON"),
        ("translate_file", {"data": PAIR, "files": {"file": ("a.txt", bytes(MAX_FILE + 1))}}, "a.txt is over"),
        ("translate_file", {"data": PAIR, "files": {"file": ("a.txt", "ab " * MAX_CHARACTERS)}}, "or a paragraph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(url, path, options, message):
    status, answer = post(url, path, **options)
    assert status == 400
    assert message in answer["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "other.test", "Origin": "http://other.test", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost:5", "Origin": "http://localhost:5"}, 200),
    ],
)
def test_another_sites_page_cannot_drive_it(url, headers, status):
    answer = requests.post(url + "translate", data=PAIR | {"q": "kika"}, headers=headers, timeout=60)
    assert (answer.status_code, "Access-Control-Allow-Origin" in answer.headers) == (status, False)


def test_a_key_is_needed_for_all_that_uses_the_models(models, pairs):
    with running(models, KEY) as url:
        for path in ("translate", "translate_file", "detect", "models"):
            assert [post(url, path, data=PAIR | {"q": "a", "api_key": key})[0] for key in (None, "wröng")] == [403] * 2
        assert LibreTranslateAPI(url, KEY).translate(pairs[0][0], "en", "de") == pairs[0][1]


def test_the_command_listens_on_the_loopback_and_wants_a_key_elsewhere(trained, capsys, monkeypatch):
    monkeypatch.delenv("OODNAS_API_KEY", raising=False)
    assert cli("serve", trained.path / "absent", "--host", "0.0.0.0") == 1
    assert "needs an API key" in capsys.readouterr().err
    with serving(trained.path) as (port, process):
        assert [one.laddr.ip for one in process.net_connections() if one.status == "LISTEN"] == ["127.0.0.1"]
        (about,) = post(f"http://127.0.0.1:{port}/", "models")[1]["models"]
    assert about["tests"][0]["chrf"] == trained.read_results()["tests"]["in_domain"]["chrf"]


def test_concurrent_clients_each_get_their_own_answer(url, pairs):
    with ThreadPoolExecutor(32) as clients:
        answers = list(clients.map(lambda pair: post(url, json=PAIR | {"q": pair[0]}), pairs * 3))
    assert answers == [(200, {"translatedText": translation}) for _, translation in pairs * 3]


def test_waiting_requests_share_a_batch_a_full_queue_refuses_and_a_fault_stays_with_its_request(monkeypatch):
    batches = []

    def translate_n_best(texts, count):
        batches.append(texts)
        return [[Translation(str(1 / int(text)), 0)] for text in texts]

    async def four_requests():
        batcher, translator = batching.Batcher({}), SimpleNamespace(translate_n_best=translate_n_best)
        asking = [asyncio.create_task(batcher.translate(translator, [text])) for text in "1025"]
        worker = asyncio.create_task(batcher.work())
        answers = await asyncio.gather(*asking, return_exceptions=True)
        worker.cancel()
        return answers

    monkeypatch.setattr(batching, "MAX_WAITING_TEXTS", 3)
    with ThreadPoolExecutor(1) as thread:  # a browser's test may have left a loop running on this one
        first, faulty, third, refused = thread.submit(asyncio.run, four_requests()).result()
    assert batches[0] == ["1", "0", "2"]
    assert (first[0][0].text, type(faulty), third[0][0].text, refused.status) == ("1.0", ZeroDivisionError, "0.5", 429)


def test_old_downloads_give_way(monkeypatch):
    monkeypatch.setattr(files, "KEPT_BYTES", 30_000)
    downloads = files.Downloads()
    first, *others = (downloads.add("a.pot", "de", bytes(10_000)) for _ in range(3))
    assert [downloads.get(token).name for token in others] == ["a.de.po"] * 2
    with pytest.raises(Refusal, match="no longer kept"):
        downloads.get(first)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed; make browser installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server"])


@pytest.fixture
def page(browser):
    with browser.new_context(
        viewport={"width": 360, "height": 700}, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        yield page
    assert errors == []


def test_the_page_works_by_keyboard_on_a_phone_and_loads_nothing_from_elsewhere(page, url, pairs, trained):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(url)
    expect(page.get_by_label("English", exact=True)).to_be_focused()
    page.keyboard.type(pairs[0][0])
    expect(page.locator("#target")).to_have_text(pairs[0][1])
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#copied")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == pairs[0][1]
    alternative = page.locator("#alternatives button").first.text_content()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#target")).to_have_text(alternative)
    expect(page.locator("#tests")).to_contain_text(f"{trained.read_results()['tests']['abroad']['chrf']:.1f}")
    expect(page.locator("#data")).to_contain_text("pairs from generated text")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert {address.startswith(url) for address in addresses} == {True}


def test_users_text_stays_text_and_takes_its_own_direction(page, models):
    markup = '<img src=x onerror="document.title=1">'
    with running([replace(models[0], about=models[0].about | {"data": markup, "failures": [markup]})], KEY) as url:
        page.goto(url)
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        for text, direction in ((markup, "ltr"), ("مرحبا بالعالم", "rtl")):
            page.locator("#source").fill(text)
            expect(page.locator("#target")).to_have_text(text)
            expect(page.locator("#target")).to_have_css("direction", direction)
        page.locator("#file").set_input_files({"name": f"{markup}.csv", "mimeType": "text/csv", "buffer": b"a"})
        expect(page.locator("#file-status")).to_contain_text("is a table")
        titled = f"---\ntitle: {markup}\n---\nA dog.".encode()
        page.locator("#file").set_input_files({"name": "a.md", "mimeType": "text/markdown", "buffer": titled})
        expect(page.locator("#file-status")).to_contain_text('Passages left untranslated: 1 (line 2: "<img')
        assert (page.locator("img").count(), page.title()) == (0, "Translator")
        page.close()


def test_a_dropped_file_comes_back(page, url, pairs):
    page.goto(url)
    expect(page.locator("#source")).to_be_visible()
    script = "text => { const d = new DataTransfer(); d.items.add(new File([text], 'page.md')); return d; }"
    with page.expect_download() as download:
        page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(script, f"# {pairs[0][0]}\n")})
    assert (download.value.suggested_filename, download.value.path().read_text()) == (
        "page.de.md",
        f"# {pairs[0][1]}\n",
    )
