"""BLEU finds words as the target language needs, and a test's translations keep its lines."""

import json
import subprocess
import sys

import pytest

from oodnas.report.comparison import Resampler
from oodnas.report.study import read_study
from oodnas.storage.files import write_json
from oodnas.translation.scores import _of_language, bleu_tokenizer, score
from tests.support import run_toy, write_corpus

TEXTS = {  # references, then translations
    "zh": (
        ["我是一个学生。", "他是我的好朋友。", "她很喜欢音乐。"],
        ["我是个学生。", "他是我的朋友。", "她喜欢音乐。"],
    ),
    "ja": (["私は毎朝学校へ行きます。", "彼は私の友達です。"], ["私は毎朝学校に行きます。", "彼は私の友達だ。"]),
}


@pytest.mark.parametrize("language", TEXTS)
def test_scores_are_those_of_the_sacrebleu_command(tmp_path, language):
    if language == "ja":
        pytest.importorskip("MeCab")
    references, translations = TEXTS[language]
    write_corpus(tmp_path / "text", list(zip(references, translations, strict=True)), ("ref", "out"))
    line = f"text.ref -i text.out -l en-{language} -m bleu chrf --chrf-word-order 2 -w 6"
    bleu, chrf = json.loads(subprocess.check_output([sys.executable, "-m", "sacrebleu", *line.split()], cwd=tmp_path))
    ours = score(translations, [("x", reference) for reference in references], language)
    assert [ours["bleu"], ours["chrf"]] == pytest.approx([bleu["score"], chrf["score"]], abs=1e-6)
    assert ours["bleu_signature"] == bleu["signature"]
    assert Resampler(references, "bleu", language).scores([translations]).mean() == pytest.approx(ours["bleu"], abs=10)


@pytest.mark.parametrize(
    ("languages", "expected"),
    [("zh zh_Hant zh-TW zho_Hans cmn", "zh"), ("th tha_Thai km lo my bo yue", "char"), ("de ig vi xb zh-Latn", "13a")],
)
def test_each_language_gets_its_tokeniser(languages, expected):
    assert {bleu_tokenizer(language, ["text"]) for language in languages.split()} == {expected}


def test_a_perfect_thai_translation_scores_100_and_japanese_without_its_extra_is_by_characters(monkeypatch):
    scores = score(["ฉันรักแมวมาก"], [("I love cats", "ฉันรักแมวมาก")], "th")
    assert [scores["bleu"], scores["moses_bleu"]] == pytest.approx([100, 100])
    assert score(["彼は私の友達です。"], [("He is my friend.", "彼は私の友達です。")], "jp")["bleu"] == pytest.approx(
        100
    )
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    assert _of_language.__wrapped__("jpn_Jpan") == "char"


def test_a_run_keeps_its_tests_lines_and_a_score_under_another_signature_is_made_again(tmp_path):
    pairs = [(f"line {n}", f"第{n}行是这样写的") for n in range(60)]
    lines = [("line 71", "第71行"), ("line 72", ""), ("", ""), ("line 73", "第73行")]
    train, test = (write_corpus(tmp_path / name, text, ("en", "zh")) for name, text in (("a", pairs), ("b", lines)))
    line = ("data=files", "data.src=en", "data.tgt=zh", f"data.train={train}", f"+data.tests.b={test}", "method=random")
    folder = run_toy(tmp_path / "run", *line)
    assert [bool(text) for text in (folder.translations / "b.txt").read_text().split("\n")[:-1]] == [1, 1, 0, 1]
    assert folder.read_test("b")[0] == [lines[0], lines[3]]

    right, stale = folder.read_results(), folder.read_results()
    for entry in (stale["validation"], *stale["tests"].values()):
        entry |= {"bleu": -1.0, "bleu_signature": entry["bleu_signature"].replace("tok:zh", "tok:13a")}
    write_json(folder.results, stale)
    assert read_study([folder.path]).systems["en to zh"][0].runs[0].results["tests"] == right["tests"]
    assert run_toy(folder.path, *line).read_results() == right
