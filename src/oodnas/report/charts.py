"""Small SVG charts, sized for a phone. Each has its own title, legend and colours, so it can be saved as a file."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from oodnas.corpora.text import plain

Point = tuple[float, float]

_WIDTH, _DIGIT, _RIGHT, _TOP, _BOTTOM = 360, 8, 22, 8, 36
_MOST_POINTS = 120
_LINE, _CHARACTERS = 15, 50  # the height of a line of text, and how much it holds
_COLOURS = ("#1f7fc9", "#e0701a", "#12a07a", "#c969a6", "#b8960c", "#8577e0")
_DASHES = ("none", "7 3", "2 3")  # they tell lines apart in print, and where one lies on another


class Series(NamedTuple):
    name: str | None  # without one, it is drawn faintly and left out of the legend
    points: Sequence[Point]


class Chart(NamedTuple):
    title: str
    svg: Markup


def line_chart(title: str, series: Sequence[Series], label: str, note: str = "") -> Chart | None:
    """Draw the series as lines. Return None if there is nothing to draw."""
    series = [one for one in series if one.points]
    if not series:
        return None
    height, named = 200, [one for one in series if one.name]
    up = _Axis([y for one in series for _, y in one.points], height - _BOTTOM, _TOP)
    left = 8 + _DIGIT * max(len(f"{tick:.4g}") for tick in up.ticks)
    across = _Axis([x for one in series for x, _ in one.points], left, _WIDTH - _RIGHT)
    parts = [_line([(across.start, up(tick)), (across.end, up(tick))]) for tick in up.ticks]
    parts += [_text(left - 5, up(tick) + 4, f"{tick:.4g}", "end") for tick in up.ticks]
    for one in [*(one for one in series if not one.name), *named]:
        stride = math.ceil(len(one.points) / _MOST_POINTS)
        points = [(across(x), up(y)) for x, y in one.points[::-stride]]
        parts.append(_line(points, named.index(one) if one.name else None))
        if one.name and len(points) < 8:
            parts += [_dot(x, y, named.index(one)) for x, y in points]
    return _framed(title, [str(one.name) for one in named], parts + across.labels(height, label), height, note)


class Interval(NamedTuple):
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
            parts.append(_line([(across(one.low), y), (across(one.high), y)], colour))
            parts.append(_dot(across(one.value), y, colour))
        y += 12
        parts.append(_line([(across.start, y), (across.end, y)]))
    parts.insert(0, _line([(across(0), _TOP), (across(0), y)]))
    return _framed(title, names, parts + across.labels(y + _BOTTOM, label), y + _BOTTOM, note)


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

    def labels(self, height: int, name: str) -> list[Markup]:
        """Return the ticks' values and the axis's name, along the bottom of a plot of this height."""
        ticks = [_text(self(tick), height - _BOTTOM + _LINE, f"{tick:g}") for tick in self.ticks]
        return [*ticks, _text((self.start + self.end) / 2, height - 4, name)]


def _text(x: float, y: float, text: str, anchor: str = "middle", weight: str = "normal") -> Markup:
    form = Markup('<text x="{}" y="{}" text-anchor="{}" font-weight="{}">{}</text>')
    return form.format(x, y, anchor, weight, plain(text))


def _line(points: Sequence[Point], series: int | None = None) -> Markup:
    """Draw a line in the style of the series with this index, or else a faint one."""
    style = Markup('stroke="currentColor" opacity=".25"')
    if series is not None:
        colour, dashes = _COLOURS[series % len(_COLOURS)], _DASHES[series % len(_DASHES)]
        style = Markup('stroke="{}" stroke-width="2" stroke-dasharray="{}"').format(colour, dashes)
    return Markup('<polyline fill="none" {} points="{}"/>').format(style, " ".join(f"{x},{y}" for x, y in points))


def _dot(x: float, y: float, series: int) -> Markup:
    return Markup('<circle fill="{}" cx="{}" cy="{}" r="3.5"/>').format(_COLOURS[series % len(_COLOURS)], x, y)


def _framed(title: str, legend: list[str], plot: list[Markup], height: int, note: str) -> Chart:
    """Put the title and the legend above the plot, and the note below it."""
    parts, y = [], 0

    def write(text: str, x: int = 0, weight: str = "normal") -> None:
        nonlocal y
        for line in textwrap.wrap(text, _CHARACTERS):
            parts.append(_text(x, y := y + _LINE, line, "start", weight))

    write(title, weight="bold")
    for series, name in enumerate(legend):
        parts.append(_line([(0, y + 11), (18, y + 11)], series))
        write(name, 24)
    parts.append(Markup('<g transform="translate(0 {})">{}</g>').format(y + _TOP, Markup().join(plot)))
    y += _TOP + height
    write(note)
    frame = Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="12" fill="currentColor" role="img" aria-label="{}">{}</svg>'
    )
    return Chart(title, frame.format(_WIDTH, y + _TOP, plain(title), Markup().join(parts)))
