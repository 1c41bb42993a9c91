"""Small SVG charts, sized for a phone and coloured by the page's style sheet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

Point = tuple[float, float]

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 360, 44, 22, 8, 36
_MOST_POINTS = 120


@dataclass(frozen=True)
class Series:
    name: str | None  # without one, it is drawn faintly and left out of the legend
    points: Sequence[Point]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    legend: list[str]  # in the order of the colours
    note: str = ""


def line_chart(title: str, series: Sequence[Series], label: str, note: str = "") -> Chart | None:
    """Draw the series as lines. Return None if there is nothing to draw."""
    series = [one for one in series if one.points]
    if not series:
        return None
    height, named = 200, [one for one in series if one.name]
    across = _Axis([x for one in series for x, _ in one.points], _LEFT, _WIDTH - _RIGHT)
    up = _Axis([y for one in series for _, y in one.points], height - _BOTTOM, _TOP)
    parts = [_line([(across.start, up(tick)), (across.end, up(tick))], "grid") for tick in up.ticks]
    parts += [_text(_LEFT - 5, up(tick) + 4, f"{tick:.4g}", "end") for tick in up.ticks]
    for one in [*(one for one in series if not one.name), *named]:
        stride = math.ceil(len(one.points) / _MOST_POINTS)
        points = [(across(x), up(y)) for x, y in one.points[::-stride]]
        parts.append(_line(points, f"c{named.index(one) % 6}" if one.name else "faint"))
        if one.name and len(points) < 8:
            parts += [_dot(x, y, named.index(one)) for x, y in points]
    return Chart(title, _svg(title, height, parts, across, label), [str(one.name) for one in named], note)


@dataclass(frozen=True)
class Interval:
    row: str
    series: str
    value: float
    low: float
    high: float


def interval_chart(title: str, intervals: Sequence[Interval], label: str, note: str = "") -> Chart | None:
    """Draw each interval as a line with a dot at its value, grouped in rows, with a vertical rule at zero."""
    if not intervals:
        return None
    names, parts, y = list(dict.fromkeys(one.series for one in intervals)), [], _TOP
    across = _Axis([0, *(x for one in intervals for x in (one.low, one.value, one.high))], 110, _WIDTH - _RIGHT)
    for row in dict.fromkeys(one.row for one in intervals):
        members = [one for one in intervals if one.row == row]
        parts.append(_text(102, y + 6 * len(members) + 10, row if len(row) < 17 else f"{row[:15]}…", "end"))
        for one in members:
            y, colour = y + 12, names.index(one.series)
            parts.append(_line([(across(one.low), y), (across(one.high), y)], f"c{colour % 6}"))
            parts.append(_dot(across(one.value), y, colour))
        y += 12
        parts.append(_line([(across.start, y), (across.end, y)], "grid"))
    parts.insert(0, _line([(across(0), _TOP), (across(0), y)], "zero"))
    return Chart(title, _svg(title, y + _BOTTOM, parts, across, label), names, note)


class _Axis:
    """Maps values to pixels, over a range that ends on round numbers."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low, high = min(values), max(values)
        if high - low <= 1e-9 * max(abs(low), 1):
            low, high = low - 0.5, high + 0.5
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= (high - low) / 5)
        self.ticks: list[float] = [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def _text(x: float, y: float, text: object, anchor: str = "middle") -> Markup:
    return Markup('<text x="{}" y="{}" text-anchor="{}">{}</text>').format(x, y, anchor, text)


def _line(points: Sequence[Point], kind: str) -> Markup:
    return Markup('<polyline class="{}" points="{}"/>').format(kind, " ".join(f"{x},{y}" for x, y in points))


def _dot(x: float, y: float, colour: int) -> Markup:
    return Markup('<circle class="c{}" cx="{}" cy="{}" r="3.5"/>').format(colour % 6, x, y)


def _svg(title: str, height: int, parts: list[Markup], across: _Axis, label: str) -> Markup:
    parts = [*parts, *(_text(across(tick), height - _BOTTOM + 15, f"{tick:g}") for tick in across.ticks)]
    parts.append(_text((across.start + across.end) / 2, height - 4, label))
    frame = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>')
    return frame.format(_WIDTH, height, title, Markup().join(parts))
