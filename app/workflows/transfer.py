"""Importing a model from outside, and exporting one to run elsewhere."""

import json

from pydantic import ValidationError

from app.errors import InvalidOption, UnreadableBody
from app.fitting.scorecard.card import card_fault
from app.model.artifact import Artifact, checksum
from app.model.importing import Equation, checked_artifact, equation_artifact
from app.model.kinds import scorer_of
from app.model.sql.query import to_sql
from app.options import describe_fault, parse_options
from app.registry.records import NewVersion
from app.registry.schemas import Promotion
from app.registry.summary import Provenance
from app.tables.body import unpack
from app.tables.json_rows import decode_json
from app.tables.upload import Upload
from app.workflows.schemas import ExportOptions
from app.workflows.summaries import summary_of_artifact
from app.workflows.versions import Draft, add_learnt_terms, new_version


def import_version(name: str, upload: Upload) -> NewVersion:
    _, text = unpack(upload.read(), upload.limits)
    document = decode_json(text, upload.limits)
    if not isinstance(document, dict):
        raise UnreadableBody("The body must be a JSON object: an exported artifact, or an equation.")
    beside_the_model = {option: document.pop(option, None) for option in Promotion.model_fields}
    promotion = parse_options(Promotion, upload.pairs, beside_the_model)
    try:
        if "format" in document:
            artifact = checked_artifact(document)
        else:
            artifact = equation_artifact(parse_options(Equation, (), document))
    except ValidationError as error:
        raise InvalidOption(f"The model cannot be imported. {describe_fault(error.errors()[0])}") from None
    scorer = scorer_of(artifact)
    if artifact.is_card and (fault := card_fault(scorer)):
        raise InvalidOption(f"The model cannot be imported: {fault}.")
    summary = summary_of_artifact(scorer)
    add_learnt_terms(summary, scorer)
    return new_version(name, promotion, Draft(artifact, summary, Provenance()))


def _without_clusters(artifact: Artifact) -> Artifact:
    """Their ids may be people's, and their modes reveal outcomes."""
    if artifact.random_intercept is None:
        return artifact
    nameless = artifact.random_intercept.model_copy(update={"ids": [], "modes": []})
    return artifact.model_copy(update={"random_intercept": nameless})


def export(artifact_json: str, options: ExportOptions) -> bytes:
    artifact = Artifact.model_validate_json(artifact_json)
    if options.clusters and artifact.random_intercept is None:
        raise InvalidOption("`clusters` has no effect unless the model is `mixed`.")
    if options.format == "sql":
        return to_sql(scorer_of(artifact), options.table or "data", options.id_column).encode()
    if options.table or options.id_column:
        raise InvalidOption("`table` and `id_column` have no effect unless `format` is sql.")
    if options.format == "joblib":
        from app.model.export_pipeline import to_joblib  # It imports scikit-learn, which takes a second.

        return to_joblib(scorer_of(artifact))
    artifact = artifact if options.clusters else _without_clusters(artifact)
    document = artifact.model_dump(mode="json", exclude={"reference"})
    return json.dumps(document | {"checksum": checksum(document)}, indent=1, ensure_ascii=False).encode()
