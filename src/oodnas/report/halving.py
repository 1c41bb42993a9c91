"""The table of a run's successive halving, round by round."""

from oodnas.report.choices import describe_halving
from oodnas.report.study import System
from oodnas.report.tables import Table
from oodnas.search.standings import Standings, ranking


def halving_tables(systems: list[System]) -> list[Table]:
    return [_table(system.label_of(run), run.standings) for system in systems for run in system.runs if run.standings]


def _table(label: str, record: Standings) -> Table:
    by_candidate = [{one.candidate: one for one in standings} for standings in record.rounds]
    ranked = [one for standings in reversed(record.rounds) for _, one in ranking(standings)]
    order = {one.candidate: one for one in (*ranked, *record.rounds[0])}
    rows = [
        [
            f"{candidate.name} (control)" if one.control else candidate.name,
            f"{one.parameters:,}",
            *(str(standings.get(candidate, "")) for standings in by_candidate),
        ]
        for candidate, one in order.items()
    ]
    headers = ["Candidate", "Parameters", *(f"Step {standings[0].steps:,}" for standings in record.rounds)]
    return Table(f"Halving, {label}", headers, rows, f"{record.legend} {describe_halving(record)}")
