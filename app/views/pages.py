"""The HTML pages. The server imports this module, so it loads no heavy library."""

from functools import cache
from typing import TYPE_CHECKING, Any

from app.evaluation.schemas import FEWEST_ROWS, Evaluation
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import plural
from app.monitoring.schemas import Monitoring
from app.registry.summary import Version
from app.views import cards, charts, clusters, effects, figures, history, names, prose, shape_charts, shapes, slider
from app.views.axes import Span
from app.views.monitoring import alarms, bins, calibration, steps, timeline, verdict
from app.views.outcomes import confusion, wording

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _templates() -> "Environment":
    import jinja2  # Most serving processes never draw a page.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("app.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(charts=charts, effects=effects, figures=figures, prose=prose, slider=slider)
    templates.globals.update(cards=cards, shapes=shapes, shape_charts=shape_charts)
    templates.globals.update(alarms=alarms, bins=bins, calibration=calibration, timeline=timeline, verdict=verdict)
    templates.globals.update(clusters=clusters, confusion=confusion, wording=wording, history=history)
    templates.globals.update(plural=plural, FEWEST_ROWS=FEWEST_ROWS, Span=Span)
    templates.filters["name"] = names.name
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def _report(template: str, version: Version | None, evaluation: Evaluation | OutcomesEvaluation | None) -> str:
    sentences = names.Sentences(names.in_version(version))
    return _templates().get_template(template).render(version=version, evaluation=evaluation, sentences=sentences)


def version_report(version: Version) -> str:
    return _report("outcomes.html" if version.target.outcomes else "report.html", version, version.evaluation)


def evaluation_report(evaluation: Evaluation | OutcomesEvaluation) -> str:
    return _report("outcomes.html" if isinstance(evaluation, OutcomesEvaluation) else "report.html", None, evaluation)


def monitoring_report(monitoring: Monitoring, origin: steps.Origin) -> str:
    """Its evaluation, if it has one, must have curves."""
    return (
        _templates()
        .get_template("monitoring.html")
        .render(
            monitoring=monitoring,
            is_live=origin.is_live,
            base_url=origin.base_url,
            steps=steps.of(monitoring, origin),
            version=None,
            evaluation=monitoring.evaluation,
            sentences=names.Sentences([]),
        )
    )


def site_page(template: str, context: dict[str, Any]) -> str:
    return _templates().get_template(f"site/{template}").render({"sentences": names.Sentences([])} | context)
