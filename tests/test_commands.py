"""The commands, as a user runs them."""

import json
import re
import subprocess
import sys

from tests.support import NARROW, OODNAS, ROOT, cli, command, numbered_pairs, small, write_corpus


def test_engine_runs_on_the_users_files_and_oodnas_run_finds_the_same_folder(tmp_path, monkeypatch, capsys):
    write_corpus(tmp_path / "train", numbered_pairs(80))
    write_corpus(tmp_path / "chat", numbered_pairs(5, start=100))
    line = small("data=files", "data.src=en", "data.tgt=de", "data.train=train", "+data.tests.chat=chat", NARROW)
    process = subprocess.run([sys.executable, ROOT / "engine.py", *line], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    (model,) = tmp_path.glob("runs/*/*/model")
    assert "chat (out of domain)" in process.stdout
    assert process.stdout.endswith(f"is in {model.relative_to(tmp_path)}\n")
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"runs"}

    monkeypatch.chdir(tmp_path)
    assert cli("run", *line) == 0
    again = capsys.readouterr()
    assert "already finished" in again.err
    assert again.out == process.stdout


def test_translate_gives_one_line_for_each_line(trained):
    pairs, translations = trained.read_test("in_domain")
    text = f"\ufeff{pairs[0][0]}\r\n\n{pairs[1][0]}\u2028{pairs[0][0]}\n{(pairs[2][0] + ' ') * 99}"
    process = command("translate", trained.model, "--beam", 4, "--batch-size", 2, input=text.encode())
    assert process.stdout.decode().split("\n") == [
        translations[0],
        "",
        f"{translations[1]}\u2028{translations[0]}",
        f"{translations[2]} " * 99,
        "",
    ]
    assert (process.returncode, process.stderr) == (0, b"")


def test_evaluate_repeats_the_runs_own_scores(trained, tmp_path, capsys):
    corpus = write_corpus(tmp_path / "abroad", trained.read_test("abroad")[0], ("xa", "xb"))
    assert cli("evaluate", trained.model, corpus, "--json", "--no-split", "--no-protect") == 0
    scores = json.loads(capsys.readouterr().out)["tests"][str(corpus)]
    assert scores.items() <= trained.read_results()["tests"]["abroad"].items()
    assert cli("evaluate", trained.path, corpus) == 0
    assert f"{scores['chrf']:.1f}" in capsys.readouterr().out


def test_a_missing_model_or_corpus_is_named(trained, tmp_path, capsys):
    assert cli("evaluate", tmp_path, "corpus") == 1
    assert f"{tmp_path} holds no trained model" in capsys.readouterr().err
    assert cli("evaluate", trained.model, tmp_path / "corpus") == 1
    assert "corpus.xa" in capsys.readouterr().err


def test_translate_answers_as_lines_arrive_and_ends_quietly_on_a_closed_pipe(trained):
    pairs, translations = trained.read_test("in_domain")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([OODNAS, "translate", trained.model], text=True, bufsize=1, **pipes) as process:
        print(pairs[0][0], file=process.stdin)
        assert process.stdout.readline() == f"{translations[0]}\n"
        process.stdout.close()
        print(pairs[1][0], file=process.stdin)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_help_loads_no_heavy_package_and_the_version_names_them():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "oodnas", "--version"], capture_output=True, text=True
    )
    assert re.fullmatch(r"oodnas \S+ \(torch \S+, Betty 0\.2\.1\)\n", process.stdout)
    assert not re.search(r"\| +(torch|hydra|pydantic|numpy)$", process.stderr, re.MULTILINE)


def test_a_config_folder_of_the_users_own_adds_options(tmp_path, monkeypatch):
    (tmp_path / "mine/data").mkdir(parents=True)
    (tmp_path / "mine/data/letters.yaml").write_text("{name: letters, src: en, tgt: de, train: text}")
    write_corpus(tmp_path / "text", numbered_pairs(60))
    monkeypatch.chdir(tmp_path)
    assert cli("run", "--config-dir", "mine", "data=letters", "until=data") == 0
    assert (tmp_path / "runs/letters/ood-darts/config.yaml").is_file()
