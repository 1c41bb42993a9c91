"""The server, on the loopback: its API through LibreTranslate's own clients, its guards, and its faults."""

import asyncio
import csv
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI

import oodnas
from benchmarks.serving import serving, upload_request
from oodnas.documents.server import batching, files, guard
from oodnas.documents.server.limits import MAX_BODY, MAX_CHARACTERS, MAX_FILE, Refusal
from oodnas.documents.server.models import Models, Served, detect
from oodnas.documents.server.suggestions import Suggestions
from oodnas.errors import SettingsError
from oodnas.translation.doubts import Translation
from tests.serving import KEY, LONG_FILE, running, shouting, suggested
from tests.support import cli

PAIR = {"source": "en", "target": "de"}


@pytest.fixture(autouse=True)
def without_a_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def relabelled(trained, folder, src, tgt, **options):
    shutil.copytree(trained.model, folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"src": src, "tgt": tgt}))
    return Served.load(str(folder), "cpu", **options)


@pytest.fixture(scope="module")
def models(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    return [relabelled(trained, folder / src, src, "de") for src in ("en", "fra")]


@pytest.fixture(scope="module")
def pairs(models, trained):
    sources = [source for source, _ in trained.read_test("in_domain")[0][:40]]
    return list(zip(sources, models[0].translator.translate(sources), strict=True))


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
    assert post(url, json=PAIR | {"q": "\n".join(lines)})[1]["translatedText"] == wanted


def test_a_list_alternatives_html_and_auto(url, pairs):
    (first, one), (second, two) = pairs[:2]
    answer = post(url, json=PAIR | {"q": [first, "", f"{first}\n{second}"]})[1]
    assert answer["translatedText"] == [one, "", f"{one}\n{two}"]
    answer = post(url, data=PAIR | {"q": first, "alternatives": 2})[1]
    assert (answer["translatedText"], len(set(answer["alternatives"]) - {one})) == (one, 2)
    page = '<p title="{0}">{0}</p><code>kika</code>'
    assert post(url, json=PAIR | {"q": page.format(first), "format": "html"})[1] == {"translatedText": page.format(one)}
    answer = post(url, json={"q": "Le chien court sur la plage.", "source": "auto", "target": "de"})[1]
    assert answer["detectedLanguage"]["language"] == "fr"


def test_the_answer_has_the_translators_confidence_and_doubts(url, models, pairs):
    texts = [pairs[0][0], "kika Собака"]
    sure, unsure = (best[0] for best in models[0].translator.translate_n_best(texts, 1))
    answer = post(url, json=PAIR | {"q": texts})[1]
    assert answer["confidence"] == pytest.approx([sure.confidence, unsure.confidence], abs=0.002)
    assert {"text": "Собака", "why": "unknown"} in answer["doubts"][1]
    assert post(url, json=PAIR | {"q": texts[1]})[1]["doubts"] == answer["doubts"][1]


def test_the_pages_sentences_leave_quotations_whole():
    sentences = ['He said: "It rains. We stay." ', "Dr. Roux (see above. Or not) left.", "\n\n", 'A 5" disk. ', "Done"]
    assert shouting().sentences("".join(sentences)) == sentences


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
        ("translate_file", {"data": PAIR, "files": {"file": ("a.txt", "WEBVTT")}}, "Change its suffix to match."),
        ("translate_file", {"data": PAIR, "files": {"file": ("a.txt", b"caf\xe9s")}}, "Save it as UTF-8."),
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
    assert " --" not in answer["error"]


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
        for path in ("translate", "translate_file", "detect", "suggest", "models", "sentences", "progress"):
            assert [post(url, path, data=PAIR | {"q": "a", "api_key": key})[0] for key in (None, "wröng")] == [403] * 2
        assert LibreTranslateAPI(url, KEY).translate(pairs[0][0], "en", "de") == pairs[0][1]


def test_with_the_key_any_site_is_served():
    foreign = {"Origin": "moz-extension://abc", "Sec-Fetch-Site": "cross-site"}
    with running([shouting()], KEY) as url:
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type"}
        first = requests.options(url + "translate", headers=foreign | asking, timeout=60)
        second = requests.post(url + "translate", json=PAIR | {"q": "a", "api_key": KEY}, headers=foreign, timeout=60)
        assert post(url, json=PAIR | {"q": "a"}, headers=foreign)[0] == 403
    assert [(one.status_code, one.headers["Access-Control-Allow-Origin"]) for one in (first, second)] == [
        (200, "*")
    ] * 2


def test_the_command_listens_on_the_loopback_and_wants_a_key_elsewhere(trained, capsys, monkeypatch, tmp_path):
    monkeypatch.delenv("OODNAS_API_KEY", raising=False)
    assert cli("serve", trained.path / "absent", "--host", "0.0.0.0") == 1
    assert "needs an API key" in capsys.readouterr().err
    (terms := tmp_path / "terms.tsv").write_text("kika\tZebra\n")
    with serving(trained.path, "--beam", 1, "--glossary", terms, "--suggestions", tmp_path / "a.tsv") as (
        port,
        process,
    ):
        assert [one.laddr.ip for one in process.net_connections() if one.status == "LISTEN"] == ["127.0.0.1"]
        described = post(url := f"http://127.0.0.1:{port}/", "models")[1]
        (about,) = described["models"]
        pair = {side: about[side]["code"] for side in PAIR}
        assert "Zebra" in post(url, json=pair | {"q": "kika"})[1]["translatedText"]
    assert about["tests"][0]["chrf"] == trained.read_results()["tests"]["in_domain"]["chrf"]
    assert (about["alternatives"], described["suggestions"]) == (0, True)


def test_each_model_takes_its_own_columns_of_the_glossary(trained, tmp_path):
    (terms := tmp_path / "terms.tsv").write_text("en\tde\tfr\nkika\tHund\tChien\n")
    models = [relabelled(trained, tmp_path / tgt, "en", tgt, glossary=terms) for tgt in ("de", "fr")]
    assert [model.glossary.terms for model in Models(models).models] == [{"kika": "Hund"}, {"kika": "Chien"}]
    terms.write_text("kika\tHund\n")
    with pytest.raises(SettingsError, match="language codes"):
        Models([Served.load(str(tmp_path / tgt), "cpu", glossary=terms) for tgt in ("de", "fr")])


def test_detection_ranks_every_served_language(url):
    german = ["Der Hund läuft über die Wiese.", "Wo ist meine Bestellung?"]
    for q in (german[0], german):
        first, *others = post(url, "detect", json={"q": q})[1]
        assert (first["language"], first["confidence"] > 90, len(others)) == ("de", True, 2)
    assert post(url, "detect", json={"q": "El perro corre por la playa con su dueño."})[1][0]["confidence"] < 5
    assert detect(german[0], ["en", "bar"])[0] == {"language": "bar", "confidence": 0}  # the detector lacks Bavarian
    assert detect("Where is my order?", ["bar", "en"])[0]["language"] == "en"


def test_the_rest_of_libretranslates_protocol(url, pairs):
    fields = [*PAIR.items(), ("format", ""), ("api_key", ""), *(("q", source) for source, _ in pairs[:2])]
    for options in ({"data": fields}, {"files": [(key, (None, value)) for key, value in fields]}):
        assert post(url, **options)[1]["translatedText"] == [translation for _, translation in pairs[:2]]
    settings = requests.get(url + "frontend/settings", timeout=60).json()
    assert (settings["charLimit"], settings["keyRequired"], settings["suggestions"]) == (MAX_CHARACTERS, False, False)
    assert settings["language"]["target"] == {"code": "de", "name": "German"}
    assert post(url, "suggest", data=PAIR | {"q": "a", "s": "b"})[0] == 403


@pytest.mark.parametrize("suffix", [".jsonl", ".tsv", ".csv"])
def test_suggestions_are_a_corpus_whatever_people_type(suffix, tmp_path):
    typed = ["=SUM(A1)", '"Yes," she said; "no', "a\tb\u2028c\0", "de", "-1", "source", "x ||| y \\"]
    kept = [*typed[:2], "a b c", *typed[3:]]
    path = tmp_path / f"corrections{suffix}"
    with running([shouting(), shouting("en", "fr")], suggestions=Suggestions(path)) as url:
        for count, text in enumerate(typed, 1):
            assert post(url, "suggest", json=PAIR | {"q": text, "s": f"{text}!"}) == (200, {"success": True})
            assert suggested(path, "en", "de") == [(one, f"{one}!") for one in kept[:count]]
        path.write_bytes(path.read_bytes().rstrip())  # as some editors save it
        for q, s in (("One.\r\n\r\nTwo.", "Un.\nDeux."), ("A dog\nruns.", "Un chien court.")):
            post(url, "suggest", json={"source": "eng", "target": "fr", "q": q, "s": s})
        assert post(url, "suggest", json=PAIR | {"q": "a", "s": " \n"})[0] == 400
    assert suggested(path, "en", "fr") == [("One.", "Un."), ("Two.", "Deux."), ("A dog runs.", "Un chien court.")]
    assert len(suggested(path, "en", "de")) == len(typed)
    if suffix != ".jsonl":
        rows = csv.reader(path.read_text().splitlines(), delimiter="," if suffix == ".csv" else "\t")
        assert [cell for row in rows for cell in row if cell[0] in "=+-@"] == []


@pytest.mark.parametrize("suffix", [".jsonl", ".tsv"])
def test_a_model_learns_the_suggestions_for_its_own_languages(suffix, trained, pairs, tmp_path):
    model, path = relabelled(trained, tmp_path / "old", "en", "de"), tmp_path / f"a{suffix}"
    corrections = {pairs[0][0]: 'Er sagt: "Ja, gut."', pairs[1][0]: "=Zwei Hunde"}
    with running([model, shouting("en", "fr")], suggestions=Suggestions(path)) as url:
        for source, translation in corrections.items():
            for target, s in (("de", "Falsch."), ("de", translation), ("fr", "Un chien.")):
                post(url, "suggest", data={"source": "en", "target": target, "q": source, "s": s})
    assert cli("learn", tmp_path / "old", path, "--out", tmp_path / "new") == 0
    assert oodnas.load(tmp_path / "new").translate(corrections) == list(corrections.values())


def test_suggestions_never_go_into_another_file(tmp_path):
    (path := tmp_path / "corpus.tsv").write_text("A dog.\tEin Hund.\n")
    for other, message in ((path, "holds other text"), (tmp_path / "a.xlsx", "one of the suffixes")):
        with pytest.raises(SettingsError, match=message):
            Suggestions(other)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "A dog.\tEin Hund.\n")


def test_suggestions_go_on_after_a_spreadsheet_saved_them_unless_it_changed_the_delimiter(tmp_path):
    saved = "\ufeffsource_language,target_language,source,target\r\nen,de,A dog.,Ein Hund.\r\n"
    (path := tmp_path / "a.csv").write_bytes(saved.encode())
    Suggestions(path).add(("en", "de"), "A cat, too.", "Eine Katze.")
    assert suggested(path, "en", "de") == [("A dog.", "Ein Hund."), ("A cat, too.", "Eine Katze.")]
    path.write_bytes(saved.replace(",", ";").encode())
    with pytest.raises(SettingsError, match="another layout"):
        Suggestions(path)


def connected(url, sent):
    client = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)
    client.sendall(sent)
    return client


def test_stalled_uploads_block_nobody_and_are_given_up(monkeypatch):
    stalled, upload = upload_request(PAIR, LONG_FILE)[:-100], {"file": ("a.txt", "A dog.")}
    with running([shouting()], KEY) as url, ExitStack() as clients:
        for _ in range(3):
            clients.enter_context(connected(url, stalled))
        assert post(url, "translate_file", data=PAIR | {"api_key": KEY}, files=upload)[0] == 200
        monkeypatch.setattr(guard, "STALLED_SECONDS", 0.05)
        assert clients.enter_context(connected(url, stalled)).recv(12) == b"HTTP/1.1 408"


def test_uploads_hold_bounded_memory(url, monkeypatch):
    monkeypatch.setattr(guard, "MAX_HELD", 2 * MAX_BODY)
    for size, status in ((3 * MAX_BODY, 429), (MAX_BODY + 1, 400), (MAX_BODY + 1, 400)):
        assert post(url, "translate_file", data=PAIR, files={"file": ("a.csv", bytes(size))})[0] == status


def test_work_stops_when_its_client_leaves():
    with running([model := shouting()]) as url:
        model.translator.hold()
        with connected(url, upload_request(PAIR | {"job": "a"}, LONG_FILE)):
            model.translator.batches.get(timeout=60)
            with connected(url, upload_request(PAIR | {"job": "b"}, LONG_FILE)):
                while post(url, "progress", data={"job": "b"})[1] is None:
                    pass
                assert post(url, "translate_file", data=PAIR, files={"file": ("a.txt", "Busy.")})[0] == 429
        for _ in range(2):  # by the second answer, the server has seen both leave
            left = [post(url, "progress", data={"job": job})[1] for job in "ab"]
        assert left == [None, None]
        model.translator.turns.release(9)
        assert post(url, "translate_file", data=PAIR, files={"file": ("a.txt", "Mine.")})[0] == 200
    assert list(model.translator.batches.queue) == [(["Mine."], 1)]


@pytest.mark.parametrize(
    ("name", "translated"),
    [
        ("film.en.srt", "film.de.srt"),
        ("film.eng.srt", "film.de.srt"),
        ("film.v2.srt", "film.v2.de.srt"),
        ("en.json", "de.json"),
        ("English.docx", "English.de.docx"),
        ("app.pot", "app.de.po"),
    ],
)
def test_a_files_name_states_its_new_language(name, translated):
    assert files.translated_name(name, "en", "de") == translated


def test_concurrent_clients_each_get_their_own_answer(url, pairs):
    with ThreadPoolExecutor(32) as clients:
        answers = list(clients.map(lambda pair: post(url, json=PAIR | {"q": pair[0]}), pairs * 3))
    assert [answer["translatedText"] for _, answer in answers] == [translation for _, translation in pairs * 3]


def test_waiting_requests_share_a_batch_a_full_queue_refuses_and_a_fault_stays_with_its_request(monkeypatch):
    batches = []

    def translate(texts, count):
        batches.append(texts)
        return [[Translation(str(1 / int(text)), 0)] for text in texts]

    async def four_requests():
        batcher, model = batching.Batcher(), SimpleNamespace(translate=translate)
        asking = [asyncio.create_task(batcher.translate(model, [text])) for text in "1025"]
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
    first, *others = (downloads.add("a.de.po", bytes(10_000)) for _ in range(3))
    assert [downloads.get(token).name for token in others] == ["a.de.po"] * 2
    with pytest.raises(Refusal, match="no longer kept"):
        downloads.get(first)
