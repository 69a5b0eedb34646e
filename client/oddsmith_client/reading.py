"""Responses as typed answers, and as frames."""

import warnings
from functools import cache, reduce
from operator import or_
from typing import Any, Literal, TypeVar, cast, get_args

import httpx
from pydantic import TypeAdapter, ValidationError

from oddsmith_client import schemas
from oddsmith_client.answer import Answer
from oddsmith_client.bodies import JSON, PARQUET
from oddsmith_client.errors import NotLoggedWarning, invalid_option, unexpected_answer
from oddsmith_client.json_rows import is_one_row
from oddsmith_client.tables import is_pandas, is_polars

A = TypeVar("A", bound=Answer)
Library = Literal["pandas", "polars"]


class Scorer(Answer):
    """What scored a row, and what became of it."""

    model: str
    version: int
    logged: bool | None = None
    """If the model keeps a log: whether the row is durable in it."""


class Score(Scorer, schemas.Prediction):
    """One row's prediction."""

    threshold: float
    positive: str


class OutcomesScore(Scorer, schemas.OutcomesPrediction):
    """One row's prediction by a model of several outcomes."""

    outcomes: list[str]


@cache
def _adapter(kinds: tuple[type[Answer], ...]) -> TypeAdapter[Any]:
    return TypeAdapter(reduce(or_, kinds))


def parsed(response: httpx.Response, *kinds: type[A]) -> A:
    """As whichever of these kinds it is."""
    try:
        return cast(A, _adapter(kinds).validate_json(response.content))
    except ValidationError as error:
        remark = f"but with no {kinds[0].__name__}. Check the URL, and that the client is as new as the service."
        raise unexpected_answer(response, remark) from error


def json_object(response: httpx.Response) -> dict[str, Any]:
    return dict(parsed(response, Answer))


def frame_media_type(library: Library) -> str:
    if library not in get_args(Library):
        raise invalid_option("`library` is 'pandas' or 'polars'.")
    if library == "polars":
        return PARQUET
    from oddsmith_client.pandas_reading import ANSWER_TYPE

    return ANSWER_TYPE


def scores_media_type(table: object) -> str:
    if is_pandas(table):
        return frame_media_type("pandas")
    return frame_media_type("polars") if is_polars(table) else JSON


def scoring_facts(response: httpx.Response) -> dict[str, Any]:
    """What the headers of a table of scores say."""
    headers = response.headers
    if "Oddsmith-Model" not in headers:
        raise unexpected_answer(response, "but with no scores. Check the URL.")
    name, _, version = headers["Oddsmith-Model"].partition("@")
    return {
        "model": name,
        "version": int(version),
        "skipped": int(headers.get("Oddsmith-Skipped", 0)),
        "expired": int(headers.get("Oddsmith-Expired", 0)),
        "logged": headers["Oddsmith-Logged"] == "true" if "Oddsmith-Logged" in headers else None,
    }


def warn_if_not_logged(response: httpx.Response, height: int) -> None:
    """A frame has no field in which its caller would see that."""
    facts = scoring_facts(response)
    if facts["logged"] is False and facts["skipped"] + facts["expired"] < height:
        message = f"The scores are good, but the log of {facts['model']} may not have them: its database failed."
        warnings.warn(message, NotLoggedWarning, stacklevel=3)


def _one_score(answer: schemas.Predictions | schemas.OutcomesPredictions) -> Score | OutcomesScore:
    fields = answer.model_dump(exclude_unset=True)
    [prediction] = fields.pop("predictions")
    kind = Score if isinstance(answer, schemas.Predictions) else OutcomesScore
    return kind.model_validate(fields | prediction)


def scores_like(table: Any, response: httpx.Response) -> Any:
    """The scores, in the form in which the rows came."""
    if not (is_pandas(table) or is_polars(table)):
        answer: Any = parsed(response, schemas.Predictions, schemas.OutcomesPredictions)
        return _one_score(answer) if is_one_row(table) else answer
    facts = scoring_facts(response)
    scores: Any
    if is_pandas(table):
        from oddsmith_client.pandas_reading import read_scores

        scores = read_scores(response.content)
    else:
        from oddsmith_client.polars_frames import read_answer

        scores = read_answer(response.content)
    if len(scores) != len(table):
        raise unexpected_answer(response, f"but with {len(scores):,} scores for {len(table):,} rows.")
    if is_pandas(table):
        scores.index, scores.attrs = table.index.copy(), facts
    return scores


def log_frame(library: Library, response: httpx.Response) -> Any:
    if library == "polars":
        from oddsmith_client.polars_frames import read_answer

        return read_answer(response.content)
    from oddsmith_client.pandas_reading import read_log

    return read_log(response.content)
