"""A teacher's pairs reach the search and the training, and never a held-out set."""

import pytest

import oodnas
from oodnas.errors import OodnasError
from oodnas.pipeline import distillation
from oodnas.storage.run_folder import read_pairs
from oodnas.training.blueprints import Blueprint
from oodnas.translation.translator import BaseTranslator
from tests.support import NARROW, cli, run_toy

SMALL = (NARROW, "data.max_pairs=300")


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("alone"), *SMALL)


@pytest.fixture
def lines(trained, alone):
    held_out = {source for name in ("in_domain", "abroad") for source, _ in alone.read_references(name)}
    return [source for source, _ in trained.read_references("abroad") if source not in held_out][:60]


@pytest.fixture
def distil(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("OODNAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(distillation, "_PART", 16)

    def distil(name, lines, *overrides):
        (text := tmp_path / "text.txt").write_text("".join(f"{line}\n" for line in lines))
        return run_toy(
            tmp_path / name, *SMALL, f"distillation.teacher={trained.path}", f"distillation.text={text}", *overrides
        )

    return distil


@pytest.fixture
def taught(monkeypatch):
    """The pairs of each model that is built, by the kind of its blueprint."""
    taught, trainer = {}, Blueprint.trainer

    def noting(self, data, *arguments):
        taught[type(self).__name__] = list(data.training_text())
        return trainer(self, data, *arguments)

    monkeypatch.setattr(Blueprint, "trainer", noting)
    return taught


def test_the_pairs_are_trained_on_and_no_test_sentence_is_among_them(distil, lines, alone, trained, taught, capsys):
    tested = [source for name in ("in_domain", "abroad") for source, _ in alone.read_references(name)]
    disguised = [tested[0].upper(), f"  {tested[-1]} ", f"{lines[0].rstrip('.')}. {tested[1].capitalize()}"]
    folder = distil("student", [*lines, *tested[2:-1], *disguised])
    assert taught["SearchBlueprint"] == taught["TrainingBlueprint"]
    added, wanted = taught["TrainingBlueprint"][300:], oodnas.load(trained.model).translate(lines)
    assert len(set(added) & set(zip(lines, wanted, strict=True))) > 40
    stored = [line for path in folder.distillation.glob("*.tsv") for _, line in read_pairs(path)]
    assert not {line.lower().strip(" .") for line in stored} & {line.lower().strip(" .") for line in tested}
    assert all(folder.read_references(name) == alone.read_references(name) for name in ("in_domain", "abroad"))
    assert oodnas.load(folder.model).tokenizer.pieces() != oodnas.load(alone.model).tokenizer.pieces()

    teacher = folder.read_results()["teacher"]
    own = oodnas.evaluate(trained.model, folder.read_references("in_domain"), split=False, protect=False)
    assert (teacher["tests"]["in_domain"]["chrf"], teacher["parameters"]) == (
        own["chrf"],
        trained.read_results()["parameters"],
    )
    assert cli("report", folder.path) == 0
    assert "Teacher and student" in capsys.readouterr().out


def test_the_teachers_work_is_resumed_shared_and_filtered(distil, lines, taught, monkeypatch):
    asked, faults = [], {lines[0]: "", lines[1]: "la la la la la", lines[2]: lines[2]}

    def translate(self, sources, **options):
        if len(asked) == 2:
            asked.append([])
            raise KeyboardInterrupt
        asked.append(sources)
        return [faults.get(source, source[::-1]) for source in sources]

    monkeypatch.setattr(BaseTranslator, "translate", translate)
    with pytest.raises(KeyboardInterrupt):
        distil("first", lines, "until=train")
    distil("first", lines, "until=train")
    distil("second", lines, "until=train", "seed=1")
    assert sorted(line for part in asked for line in part) == sorted(set(lines))
    assert {source for source, _ in taught["TrainingBlueprint"][300:]} <= set(lines[3:])


def test_what_cannot_be_distilled_is_refused(distil, lines, alone, trained):
    for text, overrides, message in (
        ([], (), "distillation.text: .* is empty"),
        ([source for source, _ in alone.read_references("abroad")], (), "all its sentences are in the validation"),
        ([target for _, target in trained.read_references("in_domain")], (), "must be in the source language"),
        (lines, ("data.tgt=fr",), "distillation.teacher: .* not .* to fr"),
    ):
        with pytest.raises(OodnasError, match=message):
            distil("refused", text, *overrides)
    with pytest.raises(OodnasError, match="needs both"):
        oodnas.run("data=toy", "distillation.text=a.txt")
