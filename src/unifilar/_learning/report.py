"""A finished run as one HTML file that needs no network. ``templates`` holds its layout."""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unifilar._core import InputError, file_names
from unifilar._inspection import Heatmap, SeriesSample, build_state_view, draw_state_graph
from unifilar._learning.controllers import reduce_run_policy
from unifilar._learning.figures import GROUP_TITLES, describe_machine_result, name_policy
from unifilar._learning.hmm.export import BeliefMap
from unifilar._learning.result import Result
from unifilar._learning.spec import LearningSettings
from unifilar._machines import Machine, parse_machine, render_controller_html, render_html

# Each learning curve has a title, the labels of its two axes, and the metrics that it plots.
_CURVES = {
    "Encoder loss": ("Updates", "Bits per step", ("training_loss", "held_out_loss")),
    "DQN learning curve": ("Further steps in the environment", "Mean return", ("dqn_return",)),
}
_TEMPLATES = Environment(
    loader=PackageLoader("unifilar._learning"), autoescape=True, undefined=StrictUndefined
)


def render_report(files: Mapping[str, bytes]) -> str:
    """Return the HTML report of a learning run, given the contents of its files by name."""
    # Plotly is slow to import, and every command imports this module.
    from plotly.offline import get_plotlyjs

    result = Result.model_validate_json(files[file_names.RESULT])
    machine, spec = parse_machine(files[file_names.MACHINE]), files[file_names.SPEC].decode()
    heatmaps = (files.get(file_names.heatmap(metric)) for metric in ("reward", "predictive"))
    beliefs, text = files.get(file_names.BELIEFS), describe_machine_result(result)
    # The table of hidden states already holds the figures of that group.
    figures = (figure for figure in text.figures if figure.group != "states")
    groups, view = groupby(figures, lambda figure: GROUP_TITLES[figure.group]), None
    if result.hidden_states:
        content = files.get(file_names.SERIES)
        series = SeriesSample.model_validate_json(content) if content else None
        view = build_state_view(result.hidden_states, series)
    controller = None
    # A run may have no policy, or a model that is too large to evaluate a controller in.
    with suppress(InputError):
        controller = reduce_run_policy(files) if result.policy else None
    return _TEMPLATES.get_template("report.html").render(
        name=LearningSettings.model_validate_json(spec, extra="ignore").name,
        spec=spec,
        result=result,
        verdict=text.verdict,
        groups={title: list(figures) for title, figures in groups},
        view=view,
        machine=machine,
        graph=render_html(machine),
        planner=name_policy(result, result.plan.method) if result.plan else None,
        controller=controller,
        render_controller=render_controller_html,
        beliefs=beliefs and BeliefMap.model_validate_json(beliefs),
        heatmaps=[Heatmap.model_validate_json(content) for content in heatmaps if content],
        curves=_plot_curves(files[file_names.METRICS].decode()),
        draw_state_graph=draw_state_graph,
        render_plot=_render_plot,
        plot_beliefs=_plot_beliefs,
        plot_heatmap=_plot_heatmap,
        plotly_js=get_plotlyjs(),
    )


def render_summary_html(result: Result, machine: Machine) -> str:
    """Return the verdict, the notes, the warnings and a drawing of the model, for a notebook."""
    verdict = describe_machine_result(result).verdict
    summary = _TEMPLATES.get_template("summary.html").render(result=result, verdict=verdict)
    if not result.hidden_states:
        return summary + render_html(machine)
    view = build_state_view(result.hidden_states, None)
    table = _TEMPLATES.get_template("states.html").render(view=view)
    return f'{summary}{table}<div style="overflow: auto">{draw_state_graph(view)}</div>'


def _plot_heatmap(heatmap: Heatmap) -> str:
    """Plot bisimulation distances. A distance of 0 is left blank, so that it stands out."""
    states = [str(state) for state in heatmap.states]
    distances = [[distance or None for distance in row] for row in heatmap.distances]
    trace = {"type": "heatmap", "x": states, "y": states, "z": distances, "colorscale": "Viridis"}
    axis = {"type": "category", "title": "State", "showgrid": False, "constrain": "domain"}
    layout = {"xaxis": axis, "yaxis": axis | {"autorange": "reversed", "scaleanchor": "x"}}
    return _render_plot([trace], layout, heatmap.metric, 440)


def _plot_beliefs(beliefs: BeliefMap) -> str:
    """Plot the generator's beliefs, with the states of both models labelled among them."""
    style = {"mode": "markers", "marker": {"size": 3, "opacity": 0.5}}
    traces: list[dict[str, Any]] = [{"x": beliefs.x, "y": beliefs.y, "name": "Beliefs", **style}]
    for name, states in (("Machine", beliefs.machine_states), ("Hidden", beliefs.hidden_states)):
        points = {"x": [state.x for state in states], "y": [state.y for state in states]}
        labels = {"text": [str(state.id) for state in states], "textposition": "top center"}
        traces.append(points | labels | {"mode": "markers+text", "name": f"{name} states"})
    layout = {"xaxis": {"visible": False}, "yaxis": {"visible": False, "scaleanchor": "x"}}
    return _render_plot(traces, layout, "beliefs", 440)


def _plot_curves(metrics_csv: str) -> Iterator[tuple[str, str]]:
    """Yield the title and the plot of each learning curve that the run recorded."""
    rows = list(csv.DictReader(io.StringIO(metrics_csv)))
    for title, (x_label, y_label, metrics) in _CURVES.items():
        traces = []
        for metric in metrics:
            if curve := [row for row in rows if row["name"] == metric]:
                x, y = ([float(row[key] or "nan") for row in curve] for key in ("step", "value"))
                traces.append({"x": x, "y": y, "name": metric.replace("_", " ")})
        if traces:
            layout = {"xaxis_title": x_label, "yaxis_title": y_label}
            yield title, _render_plot(traces, layout, metrics[0], 300)


def _render_plot(traces: list[Any], layout: dict[str, Any], div_id: str, height: int) -> str:
    """Return a Plotly figure as an HTML fragment, which relies on the page to load Plotly."""
    from plotly.graph_objects import Figure
    from plotly.io import to_html

    margin = {"l": 10, "r": 10, "t": 30, "b": 10}
    style = {"template": "plotly_white", "height": height, "margin": margin}
    # The traces bypass Plotly's validation, which takes seconds for a long series.
    figure = {"data": traces, "layout": Figure(layout=layout | style).to_dict()["layout"]}
    config = {"displaylogo": False, "showSendToCloud": False}
    options = {"include_plotlyjs": False, "full_html": False, "validate": False}
    return str(to_html(figure, config, div_id=div_id, **options))
