"""The summary that a run, or a sweep, prints when it ends."""

from collections import defaultdict
from statistics import mean
from typing import Any

from oodnas.config.settings.unused import why_unused
from oodnas.report.tables import FEWEST_PAIRS, SetLabels, choice_fingerprint, side_by_side, text_table, too_few_note
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import JobRecord
from oodnas.translation.scores import usability_warnings

_LAMBDA = "lambda_mmd"
_COLUMNS = {
    "bleu": "BLEU",
    "chrf": "chrF++",
    "word_for_word_chrf": "chrF++ word for word",
    "copy_chrf": "chrF++ of copying",
}


def run_summary(folder: RunFolder) -> str:
    """Return the scores, or how far the run has come, and where its products are."""
    if results := folder.read_results():
        whereabouts = f"The model ({results['parameters']:,} parameters) is in {folder.model}"
        held_out = {"pseudo out-of-domain": results["stand_in"]} if "stand_in" in results else {}
        overlaps = [
            f"{test['overlap']:,} of the {test['pairs']:,} pairs of {name} were trained on, which flatters its score."
            for name, test in results["tests"].items()
            if test.get("overlap")
        ]
        table = score_table(sets := results["tests"] | held_out)
        too_few = too_few_note((name, test["pairs"]) for name, test in sets.items())
        warnings = [f"Warning: {warning}" for warning in usability_warnings(results)]
        others = [f"\n{text_table(one.rows, one.headers)}" for one in side_by_side(results)]
        places = ["", f"The report is {folder.report}", whereabouts]
        return "\n".join([table, *filter(None, [too_few]), *overlaps, *warnings, *others, *_choice(results), *places])
    if folder.model.is_dir():
        return f"The model is in {folder.model}"
    if folder.architecture.is_file():
        return f"The report is {folder.report}\nThe architecture is in {folder.architecture}"
    return f"The data is ready. The run is in {folder.path}"


def sweep_summary(jobs: list[JobRecord]) -> str:
    labels = SetLabels()
    rows = [_row(job, labels) for job in jobs]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [text_table([[row.get(column) for column in columns] for row in rows], columns)]
    if labels:
        lines.append("Tests show BLEU / chrF++.")
    if any(label != name for (name, _), label in labels.items()):
        lines.append("Numbered columns are on different text, so compare only within a column.")
    lines += _lambda_choices(jobs)
    if failed := [job for job in jobs if job.error]:
        lines += ["", f"{len(failed)} of {len(jobs)} jobs failed. The same command tries them again."]
        lines += [f"  {_spell(job.varied)}: {job.error}" for job in failed]
    return "\n".join(lines)


def score_table(tests: dict[str, dict[str, Any]]) -> str:
    columns = {key: title for key, title in _COLUMNS.items() if any(key in test for test in tests.values())}
    rows = [
        [
            f"{name} (out of domain)" if test.get("in_domain") is False else name,
            test["pairs"],
            *(f"{test[key]:.1f}" if key in test else "-" for key in columns),
        ]
        for name, test in tests.items()
    ]
    table = text_table(rows, ["Test", "Pairs", *columns.values()])
    handlings = dict.fromkeys(", ".join(test.get("text", ())) or "none" for test in tests.values())
    return f"{table}\nText handling: {'; '.join(handlings)}"


def _choice(results: dict[str, Any]) -> list[str]:
    from oodnas.model.architecture import Architecture  # imports torch, which scoring an ONNX export must avoid
    from oodnas.search.halving import describe_halving
    from oodnas.search.trials import Standings

    if not results["architecture"]:
        return []
    standings = Standings.from_json(results.get("halving"), "the results")
    architecture = Architecture.from_json(results["architecture"], "the results")
    return ["", f"Architecture: {architecture.name}", *([describe_halving(standings)] if standings else [])]


def _spell(values: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())


def _row(job: JobRecord, labels: SetLabels) -> dict[str, Any]:
    row: dict[str, Any] = dict(job.varied)
    if job.error:
        return row | {"status": "failed"}
    folder = RunFolder(job.folder)
    results, search = folder.read_results(), folder.read_search()
    row["status"] = "finished" if results else "stopped as asked"
    if search:
        row["search time"] = f"{search['seconds']:,.0f} s"
        if search["shift"]:
            row |= {"MMD": f"{search['shift']['mmd']:.3f}", "NLL gap": f"{search['shift']['nll_gap']:+.3f}"}
    if results:
        row["parameters"], config = f"{results['parameters']:,}", folder.read_config() or {}
        for name, title in (("validation", "valid chrF++"), ("stand_in", "pseudo out-of-domain chrF++")):
            if name in results:
                row[labels[title, choice_fingerprint(config, name)]] = f"{results[name]['chrf']:.1f}"
        for name, test in results["tests"].items():
            row[labels[f"test {name}", test["fingerprint"]]] = f"{test['bleu']:.1f} / {test['chrf']:.1f}"
    return row


def _lambda_choices(jobs: list[JobRecord]) -> list[str]:
    """Name the lambda with the best mean validation chrF++, for each combination of the other swept keys."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    sizes = {}
    for job in jobs:
        if _LAMBDA in job.varied and not job.error and (results := RunFolder(job.folder).read_results()):
            if (config := RunFolder(job.folder).read_config()) and why_unused(_LAMBDA, config):
                continue
            others = {key: value for key, value in job.varied.items() if key not in (_LAMBDA, "seed")}
            scores[_spell(others)][job.varied[_LAMBDA]].append(results["validation"]["chrf"])
            sizes[_spell(others)] = results["validation"]["pairs"]
    lines = []
    for setting, by_lambda in scores.items():
        if len(by_lambda) < 2:
            continue
        means = {value: mean(chrf) for value, chrf in by_lambda.items()}
        best = [value for value, chrf in means.items() if chrf == max(means.values())]
        where, score = f" for {setting}" if setting else "", f"chrF++ {means[best[0]]:.1f}"
        tie = f", tied with {', '.join(best[1:])}" if best[1:] else ""
        if sizes[setting] < FEWEST_PAIRS:
            lines.append(f"No {_LAMBDA} is best{where}: {sizes[setting]} validation pairs are too few to tell.")
        elif len(best) == len(means):
            lines.append(f"No {_LAMBDA} is best{where}: all score {score} on validation data.")
        else:
            lines.append(f"Best on validation data{where}: {_LAMBDA}={best[0]} ({score}{tie})")
    return lines
