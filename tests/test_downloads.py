"""Presets and downloads, against a server on this machine."""

import gzip
import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from oodnas.config.request import compose_settings
from oodnas.corpora.downloads import fetch
from oodnas.data.prepare import prepare
from oodnas.errors import DataError
from tests import mirror
from tests.mirror import LINES, sentences
from tests.support import run_toy, training_pairs

URL, CONTENT = "https://corpora.test/v1/text.txt", b"some text\n" * 1000


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault is None:
            return super().do_GET()
        if isinstance(fault, int):
            return self.send_error(fault)
        self.send_response(200)
        self.send_header("Content-Length", len(CONTENT) if fault == "cut" else len(fault))
        self.end_headers()
        return self.wfile.write(CONTENT[:100] if fault == "cut" else fault)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def internet(tmp_path_factory):
    root = mirror.build(tmp_path_factory.mktemp("mirror"))
    mirror.place(root, "corpora.test/v1/text.txt", CONTENT)
    return root


@pytest.fixture
def server(internet, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=internet)) as server:
        server.requests, server.faults = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("OODNAS_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("OODNAS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
        yield server
        server.shutdown()


def prepared(*overrides):
    return prepare(compose_settings(["scale=quick", "out=unused", "data.check_hashes=false", *overrides]).data)


@pytest.mark.parametrize(
    ("line", "corpora", "tests"),
    [
        ("data=en_ig", 1, {"gnome": "GNOME", "ubuntu": "Ubuntu", "flores": "flores"}),
        ("data=en_ha", 1, {"gnome": "GNOME", "ubuntu": "Ubuntu", "flores": "flores"}),
        ("data=en_ga", 1, {"flores": "flores"}),
        ("data=en_de", 3, {"in_domain": "news", "chat": "chat", "biomedical": "biomedical"}),
        ("data=en_fr", 5, {"in_domain": "news", "chat": "chat", "biomedical": "biomedical"}),
        ("data=en_cs", 3, {"in_domain": "news18", "biomedical": "biomedical"}),
        ("data=multi30k", 1, {"in_domain": "test_2016_flickr", "ntrex": "ntrex"}),
        ("data=multi30k data.src=cs data.tgt=en", 1, {"in_domain": "test_2016_flickr", "ntrex": "ntrex"}),
        ("data=mafand_ha", 1, {"in_domain": "test", "gnome": "GNOME", "flores": "flores"}),
        ("data=mafand_ig", 1, {"in_domain": "test", "gnome": "GNOME", "flores": "flores"}),
    ],
)
def test_every_preset_reads_its_own_layout(server, tmp_path, line, corpora, tests):
    config = run_toy(tmp_path / "run", *line.split(), "until=data", "data.check_hashes=false").read_config()
    data, languages = prepared(*line.split(), "data.held_out=8"), (config["data"]["src"], config["data"]["tgt"])
    assert data.summary["read"] == corpora * LINES
    assert data.tests.keys() == {"in_domain", *tests}
    for name, corpus in tests.items():
        assert data.tests[name] == list(zip(*(sentences(corpus, side) for side in languages), strict=True))
    assert len(server.requests) == len(set(server.requests))


def test_repeats_in_a_test_are_reported(server, tmp_path, caplog):
    caplog.set_level("INFO", "oodnas")
    run_toy(tmp_path / "run", "data=en_ha", "data.check_hashes=false", "until=data")
    assert f"Test gnome: {LINES} pairs, after leaving out {2 * LINES} repeats" in caplog.text


def test_max_pairs_takes_the_best_scored(server):
    everything, best = (training_pairs(prepared("data=en_ha", f"data.max_pairs={n}")) for n in (1000, 10))
    assert best == everything[-10:]


def test_a_manual_corpus_is_asked_for_and_then_used(server, tmp_path, caplog):
    without = prepared("data=en_cs").summary["read"]
    assert f"manual download from https://ufal.mff.cuni.cz/czeng. Save it as {tmp_path}/cache/manual/" in caplog.text
    members = {
        f"data.plaintext-format/{n}.gz": f"id\t0.9\tčeská {n}\tEnglish {n}\n".encode() for n in ("00train", "98dtest")
    }
    mirror.place(tmp_path, "cache/manual/czeng/data-plaintext-format.0.tar", mirror.tarred(members, "w"))
    data = prepared("data=en_cs")
    assert (data.summary["read"], training_pairs(data)[-1]) == (without + 1, ("English 00train", "česká 00train"))


def test_a_preset_checks_its_hashes_and_fetches_training_data_last(server):
    with pytest.raises(DataError, match=r"sha256 hash is \w+, not 14f7d25d"):
        prepare(compose_settings(["data=multi30k", "scale=quick"]).data)
    assert not any("train" in path for path in server.requests)


def test_jobs_that_start_together_download_once(server):
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(fetch, [URL] * 4, [f"md5:{hashlib.md5(CONTENT).hexdigest()}"] * 4))
    assert [path.read_bytes() for path in paths] == [CONTENT] * 4
    assert server.requests == ["/corpora.test/v1/text.txt"]


def test_passing_faults_are_retried(server):
    server.faults = [503, "cut", 429]
    assert fetch(URL).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("faults", "reason"),
    [([404] * 4, "answered 404"), (["cut"] * 4, "connection failed"), ([b"<!DOCTYPE html>Log in"], "a web page")],
)
def test_a_failure_leaves_nothing_and_says_where_the_file_goes(server, tmp_path, faults, reason):
    server.faults = list(faults)
    with pytest.raises(DataError, match=f"Cannot fetch {URL}.*{reason}") as failure:
        fetch(URL)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"] == []
    mirror.place(tmp_path, str(failure.value).rpartition("save it as ")[2], b"by hand")
    assert fetch(URL).read_bytes() == b"by hand"
    assert len(server.requests) == len(faults)


def test_a_folder_serves_as_a_mirror_and_a_changed_file_is_noticed(server, internet, monkeypatch):
    monkeypatch.setenv("OODNAS_MIRROR", str(internet))
    known = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
    fetch(URL, known).write_bytes(b"something else")
    assert fetch(URL, known).read_bytes() == CONTENT
    with pytest.raises(DataError, match="not the plain address"):
        fetch("https://corpora.test/../../text.txt")
    assert server.requests == []


def test_urls_are_tried_in_turn_and_a_copy_from_any_will_do(server):
    dead = "https://corpora.test/old/text.txt"
    assert fetch([dead, URL]).read_bytes() == CONTENT
    assert fetch(["https://corpora.test/new/text.txt", dead]).read_bytes() == CONTENT
    assert server.requests == [*["/corpora.test/old/text.txt"] * 4, "/corpora.test/v1/text.txt"]


@pytest.mark.parametrize("name", ["a.zip", "a.gz", "a.tgz", "a.tar"])
def test_a_truncated_archive_is_not_kept(server, tmp_path, name):
    members, url = {"a": CONTENT}, f"https://corpora.test/{name}"
    tars = {"a.tgz": mirror.tarred(members), "a.tar": mirror.tarred(members, "w")}
    whole = {"a.zip": mirror.zipped(members), "a.gz": gzip.compress(CONTENT), **tars}[name]
    server.faults = [whole[: len(whole) // 3], whole]
    with pytest.raises(DataError, match="cut short"):
        fetch(url)
    mirror.place(tmp_path, f"cache/downloads/corpora.test/{name}", whole[: len(whole) // 3])
    assert fetch(url).read_bytes() == whole


def test_a_file_damaged_in_the_cache_is_set_aside_and_fetched_again(server):
    fetch(URL).write_bytes(CONTENT[:50])
    assert fetch(URL).read_bytes() == CONTENT
    assert fetch(URL).with_name("text.txt.damaged").read_bytes() == CONTENT[:50]


def test_a_damaged_file_that_cannot_be_fetched_again_is_never_accepted(server):
    fetch(URL).write_bytes(CONTENT[:50])
    server.faults = [404] * 8
    for _ in range(2):
        with pytest.raises(DataError, match="answered 404"):
            fetch(URL)


def test_a_presets_test_can_be_left_out(server):
    assert prepared("data=en_ha", "data.tests.gnome=null").tests.keys() == {"in_domain", "ubuntu", "flores"}
    assert compose_settings(["data=en_ha", "~data.tests.ubuntu"]).out != compose_settings(["data=en_ha"]).out
    with pytest.raises(DataError, match=r"data\.ood_valid: gnome is no file"):
        prepared("data=en_ha", "~data.tests.gnome")
