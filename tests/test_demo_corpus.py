"""The demo's fetching and selection, on wheels made here and offered to pip from a folder."""

import hashlib
import zipfile

import polib
import pytest

from oodnas.config.settings import Source
from oodnas.corpora.sources import open_source
from oodnas.errors import DataError


@pytest.fixture
def make_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    def make(name, messages):
        catalogue = polib.POFile()
        catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
        catalogue.extend(polib.POEntry(msgid=a, msgstr=b, msgctxt=str(n)) for n, (a, b) in enumerate(messages))
        path = tmp_path / f"{name}-1.0-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
            wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
            wheel.writestr(f"{name}/de/app.mo", catalogue.to_binary())
            wheel.writestr(f"{name}/fr/app.mo", b"never read")
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        return {"requirement": f"{name}==1.0", "sha256": digest, "members": "*/de/*.mo"}

    return make


def read(**source):
    return list(open_source(Source.parse(source), "en", "de").pairs())


def test_tests_keep_only_new_messages_with_one_translation(make_wheel):
    train = make_wheel("home", [("Save", "Speichern")])
    messages = [("Save", "Sichern"), ("Open", "Öffnen"), ("Open", "Offen"), ("Close\nit", "Schließen"), ("a b c", "d")]
    pairs = read(wheels=[make_wheel("away", messages)], unseen_in={"wheels": [train]}, max_words=2)
    assert pairs == [("Close it", "Schließen")]


def test_a_wheel_with_another_hash_is_refused(make_wheel):
    with pytest.raises(DataError, match=r"(?s)SHA-256 is not 0+\nSave that wheel as .*swapped-1.0.whl.*data=toy"):
        read(wheels=[make_wheel("swapped", [("Yes", "Ja")]) | {"sha256": "0" * 64}])
