"""The study's tables."""

import json

import pytest

from benchmarks.study.tables import tables


def record(folder, part, scores, text="same"):
    def test(chrf, in_domain):
        return {"chrf": chrf, "bleu": chrf / 2, "copy_chrf": 10.0, "copy_bleu": 1.0, "in_domain": in_domain}

    runs = [{"tests": {"a": test(a, False), "b": test(b, False), "home": test(home, True)}} for home, a, b in scores]
    runs = [run | {"fingerprints": {"tests.a": text}} for run in runs]
    (folder / part).parent.mkdir(exist_ok=True)
    (folder / f"{part}.json").write_text(json.dumps({"runs": runs}))


def test_a_lead_is_the_out_of_domain_mean_over_the_transformer_of_the_same_seed(tmp_path):
    record(tmp_path, "demo/transformer", [(50, 20, 30), (52, 22, 30)])
    record(tmp_path, "demo/ood", [(90, 24, 32), (90, 20, 30)])
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in tables(tmp_path).splitlines()[2:]]
    assert rows[0] == ["chrF++", "`home`", "`a`", "`b`", "Out-of-domain mean", "Lead, by seed", "Out-of-domain BLEU"]
    assert rows[3][:-1] == ["`method=ood`", "90.0 ± 0.0", "22.0 ± 2.8", "31.0 ± 1.4", "26.5 ± 2.1", "+3.0, -1.0"]
    assert rows[3][-1] == "13.2 ± 1.1"


def test_scores_on_different_text_are_not_compared(tmp_path):
    record(tmp_path, "igbo/transformer", [(50, 20, 30)])
    record(tmp_path, "igbo/ood", [(50, 20, 30)], text="other")
    with pytest.raises(SystemExit, match="different text"):
        tables(tmp_path)
