import shlex
from pathlib import Path

import pytest

from oodnas.config import auto
from oodnas.config.presets import Presets
from oodnas.config.request import compose_settings
from tests import hydra_cache
from tests.support import ROOT, cli, numbered_pairs, small, small_settings, write_corpus

FILES = "data=files data.src=en data.tgt=de data.train=corpus/train"
REMOVED_KEYS = ["search.share_pass", "hypergradient.variant", "compute.compile", "data.stand_in", "method.architecture"]
OPTIONS = [f"{path.parent.name}={path.stem}" for path in sorted(ROOT.glob("conf/*/*.yaml"))]


def composed(line):
    return compose_settings(shlex.split(line))


@pytest.mark.parametrize("option", OPTIONS)
def test_every_shipped_option_composes(option):
    scale = "" if option.startswith("scale=") else "scale=quick"
    assert composed(f"out=unused {scale} {FILES if option == 'data=files' else option}").model.width >= 128


def test_the_tests_shortcut_gives_what_composing_does():
    line = ("experiment=best", "select.also=[a,b]", "train.patience=null", "data.pseudo_ood=true", "lambda_mmd=1")
    assert small_settings(*line) == compose_settings(small("out=unused", *line))


def test_the_tests_cache_of_presets_gives_what_hydra_does(monkeypatch):
    lines = [
        ["experiment=best", "data=toy", *values] for values in (["seed=1", "~data.ood_valid"], ["+data.tests.a=b"])
    ]
    cached = [Presets()._compose(line) for line in lines]
    monkeypatch.setattr(hydra_cache, "_once", lambda _, __, make: make())
    monkeypatch.setattr("hydra._internal.config_loader_impl.create_defaults_list", hydra_cache.create_defaults_list)
    assert [Presets()._compose(line) for line in lines] == cached


def test_the_command_line_wins_over_the_model_and_that_over_the_scale():
    assert composed("scale=paper").model.width == 512
    settings = composed("scale=paper model=small model.ffn=99")
    assert (settings.model.width, settings.model.ffn, settings.train.steps) == (256, 99, 100_000)
    settings = composed("experiment=paper model=big search.steps=7")
    assert (settings.scale, settings.model.heads, settings.search.steps, settings.train.steps) == ("quick", 16, 7, 1200)


def test_auto_follows_the_device_and_the_corpus_but_not_for_a_run_begun_elsewhere(monkeypatch, tmp_path):
    files = f"data=files data.src=en data.tgt=de data.train={write_corpus(tmp_path / 'c', numbered_pairs(7000))} out=x"
    assert composed(files).scale == "quick"
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setitem(auto._FEWEST_PAIRS, "small", 5000)
    lines = (files, f"{files} data.max_pairs=300", f"{files} device=cpu", "data=demo out=x", "data=en_ig out=x")
    scales = [composed(f"{line} experiment=paper").scale for line in lines]
    assert scales == ["small", "quick", "quick", "quick", "paper"]
    monkeypatch.setitem(auto._FEWEST_PAIRS, "paper", 7000)
    assert (composed(f"{files} experiment=paper").scale, composed(files).scale) == ("paper", "small")
    (tmp_path / "config.yaml").write_text("format: 1\nscale: quick\n")
    assert composed(f"{files} out={tmp_path}").scale == "quick"


def test_the_folder_follows_from_the_settings():
    same = ["", "train.steps=5 until=search device=cpu checkpoint_every=3", "lambda_mmd=1.5 search=darts scale=quick"]
    assert {composed(line).out for line in same} == {"runs/demo/ood-darts"}
    assert composed("seed=1 search=pdarts").out == "runs/demo/ood-pdarts+seed-1"
    assert composed("experiment=best").out == "runs/demo/ood-pdarts+experiment-best"
    assert composed("experiment=paper recipe=robust").out == "runs/demo/ood-darts+experiment-paper+recipe-robust"
    assert composed("lambda_mmd=1").out == composed("lambda_mmd=1.0").out
    others = ["", "seed=1", "search.steps=9", "model=small", "architecture=a/x.json", "architecture=b/x.json", FILES]
    others += [f"{FILES}2", f"{FILES} +data.tests.chat=chat.tsv", "scale=small", "method=transformer"]
    others += ["method=convolutional", "method=convolutional select=halving", "scale=paper", "scale=paper space=wide"]
    assert len({composed(line).out for line in others}) == len(others)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("lambda=1", "lambda: there is no such setting. Did you mean 'lambda_mmd'?"),
        ("train.step=1", "Did you mean 'train.steps'?"),
        ("experiment=null", "give one of the presets of experiment, or leave it out"),
        ("beam=1", "Did you mean 'decode.beam'?"),
        ("+train.patiense=3", "Did you mean 'patience'?"),
        ("data.tests.chat=chat.tsv", "write +data.tests.chat="),
        ("architecture=~nobody-here/a.json", "write ~/NAME"),
        ("unroll_steps=1000000000", "less than or equal to 1000"),
        ("seed", "Write KEY=VALUE"),
        ("model.layers=10000000", "model.layers: should be less than or equal to 256"),
        ("model.layers=256 model.width=16384", "Lower model.layers"),
        ("decode.length_penalty=1000", "less than or equal to 10,"),
        ("decode.beam=100000", "less than or equal to 256"),
        ("data.vocab_size=99999999999", "less than or equal to 1000000"),
        ("+train.epochs=3", "train.epochs: there is no such setting"),
        ("search=enas", "search/enas"),
        ("lambda_mmd=-1", "lambda_mmd: should be greater than or equal to 0"),
        ("lambda_mmd=nan", "lambda_mmd"),
        ("train.steps=many", "train.steps: should be a valid integer"),
        ("search.steps=0", "search.steps"),
        ("search=pdarts search.steps=2", "search.steps"),
        ("search=pdarts search.prune=9", "search.prune"),
        ("model.heads=5", "model.heads"),
        ("until=never", "until"),
        ("device=tpu", "device"),
        ("device=cuda", "device"),
        ("architecture=transfomer", "Did you mean 'transformer'"),
        ("data.src=null", "data.src: a value is needed"),
        ("data.tgt=en", "data.src and data.tgt"),
        ("kernel.name=cubic", "kernel"),
        ("hypergradient.weights=newton", "hypergradient.weights"),
        ("method=l2 perturbation.max_size=null", "needs a bound"),
        ("method=worst_case perturbation.max_size=null", "maximises a loss"),
        ("space.exclude=[conv3]", "Did you mean 'conv_3'"),
        ("space.include=[swish]", "plugins=[FILE.py]"),
        ("space.exclude=[softmax] space=paper", "no candidate for output_head"),
        ("space.operations=[ffn] experiment=paper", "nothing to search"),
        ("method.strategy=evolution", "there is no strategy 'evolution'"),
        ("select.name=halvng", "Did you mean 'halving'"),
        ("plugins=[absent.py]", "absent.py cannot be imported"),
        ("method=real_ood", "data.ood_valid"),
        ("search=pdarts search.steps=22 search.warmup_steps=20", "leaves the architecture no step"),
        ("search_data=dem", "Did you mean 'demo'"),
        ("data=demo data.tgt=fr", "add data=files"),
        ("row=darts method=ood", "already sets it"),
        ("row=darts experiment=best", "no table of the paper"),
        ("select.also=[convolutonal]", "Did you mean 'convolutional'"),
        *((f"{key}=true", f"{key}: there is no such setting") for key in REMOVED_KEYS),
        ("data.encoding=klingon", "there is no 'klingon'"),
        ("seed=${nothing}", "seed"),
    ],
)
def test_bad_settings_fail_before_the_data_is_read(override, message, tmp_path, capsys):
    assert cli("run", *FILES.split(), f"out={tmp_path / 'run'}", "scale=quick", *override.split()) == 1
    error = capsys.readouterr().err
    assert message in error
    assert "Traceback" not in error
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "no format version"),
        ('{"format": 4}', "Upgrade"),
        ('{"format": 2, "encoder": [["ffn", "ffn"], ["ffn"]], "decoder": ["ffn", "ffn"]}', "two for each layer"),
        ('{"format": 2, "encoder": ["ffn", "ffn"], "decoder": ["ffn", "ffn"], "positions": "rotory"}', "mean 'rotary'"),
        ('{"format": 1, "encoder": ["ffn"], "decoder": ["ffn", "ffn"]}', "two operations"),
        ('{"format": 1, "encoder": ["ffn", "cross_attention"], "decoder": ["ffn", "ffn"]}', "only in the decoder"),
        ('{"format": 1, "encoder": ["ffn", "ffn"], "decoder": ["ffn", "conv3"]}', "Did you mean 'conv_3'"),
    ],
)
def test_a_bad_architecture_file_is_explained(content, message, tmp_path, capsys):
    (tmp_path / "mine.json").write_text(content)
    assert cli("run", *FILES.split(), f"architecture={tmp_path / 'mine.json'}") == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "path", ["~/corpus", "données/train", "中文/语料", "my corpus (1).tsv", "a,b.tsv", "it's=here[1]", "1e3", "007"]
)
def test_a_path_means_what_was_typed(path):
    data = compose_settings([*FILES.split()[:3], f"data.train={path}", f"+data.tests.a={path}", "out=x"]).data
    assert data.train[0].path == data.tests["a"].path == path


def test_so_does_one_in_a_list_or_beside_other_keys():
    line = ["data.train=[~/a,données/b.{lang},{path:~/é.tsv,encoding:cp1252},'c,d']", "out=~/résultats"]
    settings = compose_settings([*FILES.split()[:3], *line])
    assert [source.path for source in settings.data.train] == ["~/a", "données/b.{lang}", "~/é.tsv", "c,d"]
    assert (settings.data.train[2].encoding, Path(settings.out)) == ("cp1252", Path.home() / "résultats")


def test_the_command_takes_such_paths_and_explains_a_language_that_yaml_reads_as_false(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_corpus(tmp_path / "données", numbered_pairs(60))
    assert cli("run", *FILES.split()[:3], "data.train=~/données", "out=~/résultats", "until=data") == 0
    assert (tmp_path / "résultats/config.yaml").is_file()
    (tmp_path / "mine/data").mkdir(parents=True)
    (tmp_path / "mine/data/norsk.yaml").write_text("{name: norsk, src: en, tgt: no, train: text}")
    assert cli("run", "--config-dir", tmp_path / "mine", "data=norsk", "out=~/other") == 1
    assert (
        "data.tgt: YAML reads a bare yes, no, on or off as true or false. Put it in quotes" in capsys.readouterr().err
    )
