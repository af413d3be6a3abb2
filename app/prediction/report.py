"""An evaluation for people: its tables, and a page with plots that needs no script and no network."""

from collections.abc import Iterator
from html import escape
from typing import Any

import polars as pl
import pygal
from pygal.style import Style

from app.prediction.scoring import reliability

Row = dict[str, Any]

_WHERE = {
    "cases": "cases",
    "coverage": "answered %",
    "next_top1": "next %",
    "next_top1_at_choices": "at choices %",
    "exit_top1": "exit %",
    "exit_top3": "top 3 %",
    "exit_log_loss": "log loss",
    "calibration_error": "calibration",
}
_WHEN = {
    "eta_within_30s": "next in 30 s %",
    "eta_median_error_s": "error s",
    "eta_interval_coverage": "in interval %",
    "exit_eta_median_error_s": "exit error s",
    "exit_eta_interval_coverage": "exit in interval %",
}
_STYLE = Style(
    background="white",
    colors=("#999999", "#e69f00", "#0072b2", "#cccccc"),
    font_family="sans-serif",
    label_font_size=13,
    major_label_font_size=13,
    title_font_size=15,
    opacity=1,
)
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Gantrycast evaluation</title>
<style>
body {{ font: 15px/1.5 sans-serif; color: #222; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #ddd }}
:is(th, td):nth-child(-n + 2) {{ text-align: left }}
main {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(28rem, 1fr)); gap: 1rem }}
h2 {{ font-size: 1.1rem; margin-top: 2rem }}
</style>
<h1>Gantrycast evaluation</h1>
<p>Each held-out day was predicted by a model of the days before it, from the reads up to each moment: just after a
read, and at snapshots every quarter of an hour. An interval should hold 80% of arrivals.</p>
<main>{plots}</main>
{tables}
</html>"""


def tables(scores: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    """Each table's title and rows. The models share their times, so only those of `best` are shown."""
    for asked in dict.fromkeys(score["asked"] for score in scores):
        for topic, titles in (("Where", _WHERE), ("When", _WHEN)):
            yield (
                f"{topic}, asked {asked}",
                [
                    {"vehicles": score["vehicles"], "model": score["model"]}
                    | {title: score[name] for name, title in titles.items()}
                    for score in scores
                    if score["asked"] == asked and (titles is _WHERE or score["model"] == "best")
                ],
            )


def render_report(judged: pl.DataFrame, scores: list[Row]) -> str:
    at_reads = judged.filter(asked="at reads")
    plots = [
        _by_vehicles([score for score in scores if score["asked"] == "at reads"]),
        _by_hour(at_reads),
        _calibration(at_reads, "The likeliest exit: stated and actual %", "confidence", "top1"),
        _eta_errors(at_reads.filter(model="best")),
    ]
    if len(snapshots := judged.filter(asked="at snapshots")):
        plots.append(_calibration(snapshots, "Still on the road: stated and actual %", "on_road_stated", "on_road"))
    return _PAGE.format(
        plots="".join(plot.render(is_unicode=True) for plot in plots),
        tables="".join(f"<h2>{escape(title)}</h2>{_table(rows)}" for title, rows in tables(scores)),
    )


def _plot(kind: Any, title: str, **options: Any) -> Any:
    plain = {"js": [], "disable_xml_declaration": True, "legend_at_bottom": True, "legend_at_bottom_columns": 4}
    return kind(title=title, width=560, height=380, style=_STYLE, **plain, **options)


def _by_vehicles(scores: list[Row]) -> Any:
    plot = _plot(pygal.Bar, "Exit top-1 %, by whether the vehicle was seen before", range=(0, 100))
    plot.x_labels = list(dict.fromkeys(score["vehicles"] for score in scores))
    for model in dict.fromkeys(score["model"] for score in scores):
        plot.add(model, [score["exit_top1"] for score in scores if score["model"] == model])
    return plot


def _by_hour(judged: pl.DataFrame) -> Any:
    plot = _plot(pygal.XY, "Exit top-1 %, by hour of the day", range=(0, 100), xrange=(0, 23), dots_size=2)
    for (model,), cases in judged.group_by("model", maintain_order=True):
        plot.add(model, cases.group_by("hour").agg(100 * pl.mean("top1")).sort("hour").rows())
    return plot


def _calibration(judged: pl.DataFrame, title: str, stated: str, actual: str) -> Any:
    plot = _plot(pygal.XY, title, range=(0, 100), xrange=(0, 100), dots_size=3)
    for (model,), cases in judged.group_by("model", maintain_order=True):
        tenths = reliability(cases, stated, actual).filter(pl.col("cases") >= len(cases) / 500)
        plot.add(model, tenths.select(pl.col("stated", "actual") * 100).rows())
    plot.add("ideal", [(0, 0), (100, 100)], show_dots=False, stroke_style={"dasharray": "4, 4"})
    return plot


def _eta_errors(judged: pl.DataFrame) -> Any:
    plot = _plot(pygal.XY, "% of the ETAs of best that are within so many seconds", range=(0, 100), show_dots=False)
    plot.add(None, [])  # leaves out the grey
    for name, column in (("next gantry", "eta_error"), ("exit", "exit_eta_error")):
        errors = judged[column].drop_nulls().abs()
        plot.add(name, [(limit, 100 * (errors <= limit).sum() / max(len(errors), 1)) for limit in range(0, 301, 5)])
    return plot


def _table(rows: list[Row]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.2f}" if value < 10 else f"{value:,.1f}"
        return "–" if value is None else f"{value:,}" if isinstance(value, int) else escape(str(value))

    head = "".join(f"<th>{escape(name)}</th>" for name in rows[0])
    body = "".join(f"<tr>{''.join(f'<td>{cell(value)}</td>' for value in row.values())}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"
