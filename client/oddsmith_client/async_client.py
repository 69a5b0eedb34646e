"""The client: a method for each thing that the service does."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, Unpack, overload

import httpx
from anyio.to_thread import run_sync

from oddsmith_client import options as keywords
from oddsmith_client import reading, schemas
from oddsmith_client.addresses import (
    Reference,
    alias_path,
    model_path,
    reference_text,
    segment,
    split_reference,
    version_path,
)
from oddsmith_client.async_transport import AsyncTransport
from oddsmith_client.bodies import CSV, PARQUET, json_body
from oddsmith_client.connection import http_settings
from oddsmith_client.errors import OddsmithError, invalid_option
from oddsmith_client.progress import Listener
from oddsmith_client.reading import Library, OutcomesScore, Score, parsed
from oddsmith_client.request import Request, once, once_as_job
from oddsmith_client.retries import Effect
from oddsmith_client.tables import File, Frame, Row, Table, Use, as_upload, is_pandas, is_polars

F = TypeVar("F", bound=Frame)
LARGEST_LOG_PAGE = 1000
FILE_TYPES = {".csv": CSV, ".parquet": PARQUET, ".jsonl": "application/x-ndjson"}


class AsyncClient:
    """Calls an Oddsmith service. The keywords of its methods are the options of the service's routes.

    `url` and `key` default to ODDSMITH_URL and ODDSMITH_KEY. `timeout` is the longest silence, in seconds. A call has
    up to `retries` more attempts, where that is safe, and begins none later than `retry_seconds` after its first.
    `progress` turns the status line on or off, or is a function that takes each `Progress`. Any other keyword, such as
    `verify` or `proxy`, goes to httpx.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 930,  # Just over the service's own deadline.
        retries: int = 4,
        retry_seconds: float = 120,
        progress: bool | Listener | None = None,
        **httpx_options: Any,
    ) -> None:
        http = httpx.AsyncClient(**http_settings(url, key, timeout, httpx_options))
        self._transport = AsyncTransport(http, retries, retry_seconds, progress)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._transport.http.base_url.copy_with(userinfo=b''))!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.http.aclose()

    async def _get(self, path: str, **options: Any) -> httpx.Response:
        return await self._transport.send(Request("GET", path, options))

    async def _delete(self, path: str, **options: Any) -> None:
        await self._transport.send(Request("DELETE", path, options, effect=Effect.CHANGES_TWICE))

    async def _judge(self, task: str, path: str, table: Table, options: Mapping[str, Any]) -> httpx.Response:
        """Post a table to a route that stores nothing."""
        upload = await run_sync(as_upload, table, options, Use.AUDIT)
        return await self._transport.send(Request("POST", path, upload.options, upload.body), task)

    async def _change_once(
        self, path: str, content: Mapping[str, Any], key: str | None, options: Mapping[str, Any]
    ) -> httpx.Response:
        request = Request("POST", path, options, json_body(content), Effect.CHANGES_ONCE, headers=once(key))
        return await self._transport.send(request)

    # Making versions

    async def describe(self, table: Table, **options: Unpack[keywords.DescribeOptions]) -> schemas.Description:
        """How `train` would read a table."""
        upload = await run_sync(as_upload, table, options, Use.TRAINING)
        response = await self._transport.send(Request("POST", "/describe", upload.options, upload.body), "Describing")
        return parsed(response, schemas.Description)

    async def train(
        self, table: Table, model: str, *, idempotency_key: str | None = None, **options: Unpack[keywords.TrainOptions]
    ) -> schemas.Version:
        """Fit a model, validate it, and store it as a new version."""
        upload = await run_sync(as_upload, table, {"model": segment(model), **options}, Use.TRAINING)
        headers = once_as_job(idempotency_key)
        request = Request("POST", "/train", upload.options, upload.body, Effect.CHANGES_ONCE, headers=headers)
        return await self._transport.run_job(request, f"Training {model}")

    async def recalibrate(
        self,
        table: Table,
        model: Reference,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[keywords.RecalibrateOptions],
    ) -> schemas.Version:
        """Make a version that ranks as this one does, with probabilities that fit these rows' outcomes."""
        upload = await run_sync(as_upload, table, options, Use.AUDIT)
        path, headers = f"{version_path(model)}/recalibrate", once_as_job(idempotency_key)
        request = Request("POST", path, upload.options, upload.body, Effect.CHANGES_ONCE, headers=headers)
        return await self._transport.run_job(request, f"Recalibrating {reference_text(model)}")

    async def wait(self, job: str) -> schemas.Version:
        """The version that a job makes, for when `train` or `recalibrate` was interrupted."""
        return await self._transport.wait(job)

    async def set_threshold(
        self,
        model: Reference,
        threshold: float | str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[keywords.Promotion],
    ) -> schemas.Version:
        """Make a version with the same coefficients and another threshold: a number, or a rule such as `recall:0.9`."""
        path = f"{version_path(model)}/threshold"
        response = await self._change_once(path, {"threshold": threshold, **options}, idempotency_key, {})
        return parsed(response, schemas.Version)

    async def import_version(
        self,
        model: str,
        artifact: Mapping[str, Any],
        *,
        idempotency_key: str | None = None,
        **options: Unpack[keywords.Promotion],
    ) -> schemas.Version:
        """Store what `export` gave, or an equation such as `{"coefficients": {"Intercept": -4, "hours": 0.9}}`."""
        response = await self._change_once(f"{model_path(model)}/versions", artifact, idempotency_key, options)
        return parsed(response, schemas.Version)

    # Scoring

    async def _score(self, table: Table, model: Reference, accept: str, options: Mapping[str, Any]) -> httpx.Response:
        upload = await run_sync(as_upload, table, {"model": reference_text(model), **options}, Use.ROWS)
        effect = Effect.NONE if options.get("record") is False else Effect.SCORES_TWICE
        request = Request("POST", "/predict", upload.options, upload.body, effect, accept)
        return await self._transport.send(request, f"Scoring with {reference_text(model)}")

    @overload
    async def predict(self, table: F, model: Reference, **options: Unpack[keywords.PredictOptions]) -> F: ...

    @overload
    async def predict(
        self, table: Mapping[Any, list[Any]], model: Reference, **options: Unpack[keywords.PredictOptions]
    ) -> schemas.Predictions | schemas.OutcomesPredictions: ...

    @overload
    async def predict(
        self, table: Row, model: Reference, **options: Unpack[keywords.PredictOptions]
    ) -> Score | OutcomesScore: ...

    @overload
    async def predict(
        self, table: File | Sequence[Row], model: Reference, **options: Unpack[keywords.PredictOptions]
    ) -> schemas.Predictions | schemas.OutcomesPredictions: ...

    async def predict(self, table: Table, model: Reference, **options: Unpack[keywords.PredictOptions]) -> Any:
        """Score rows. A frame gives a frame of its kind with the same index, and one row gives one score."""
        response = await self._score(table, model, reading.scores_media_type(table), options)
        scores = await run_sync(reading.scores_like, table, response)
        if (is_pandas(table) or is_polars(table)) and options.get("record") is not False:
            reading.warn_if_not_logged(response, len(scores))
        return scores

    async def predict_to_file(
        self, table: Table, model: Reference, path: str | os.PathLike[str], **options: Unpack[keywords.PredictOptions]
    ) -> dict[str, Any]:
        """Score rows into a .csv, .parquet or .jsonl file. Gives `model`, `version`, `skipped`, `expired`, `logged`."""
        file = Path(path).expanduser()
        if file.suffix.lower() not in FILE_TYPES:
            raise invalid_option(f"The file's name must end in one of {', '.join(FILE_TYPES)}.")
        file.parent.stat()  # A missing folder fails before any row is counted or logged.
        response = await self._score(table, model, FILE_TYPES[file.suffix.lower()], options)
        facts = reading.scoring_facts(response)
        await run_sync(file.write_bytes, response.content)
        return facts

    # Judging

    async def evaluate(
        self, table: Table, model: Reference | None = None, **options: Unpack[keywords.EvaluateOptions]
    ) -> schemas.Evaluation | schemas.OutcomesEvaluation:
        """Measure a version, or a column named by `score`, against outcomes: overall and for each group."""
        named = {"model": None if model is None else reference_text(model), **options}
        response = await self._judge("Evaluating", "/evaluate", table, named)
        return parsed(response, schemas.Evaluation, schemas.OutcomesEvaluation)  # type: ignore[return-value]

    async def compare(
        self, table: Table, *models: Reference, **options: Unpack[keywords.PairedOptions]
    ) -> schemas.PairedComparison:
        """Judge two versions, or a column named by `score` and one version, on the same rows with outcomes."""
        named = {"models": list(map(reference_text, models)), **options}
        return parsed(await self._judge("Comparing", "/compare", table, named), schemas.PairedComparison)

    async def compare_fits(self, *models: Reference) -> schemas.Comparison:
        """AIC, BIC and validated AUC of versions fitted to the same rows; of two nested fits, the likelihood ratio."""
        return parsed(await self._get("/compare", models=list(map(reference_text, models))), schemas.Comparison)

    async def monitor(
        self, table: Table, model: Reference, **options: Unpack[keywords.MonitorOptions]
    ) -> schemas.Monitoring:
        """Drift, calibration and gaps on later rows, with or without their outcomes. Nothing is stored."""
        named = {"model": reference_text(model), **options}
        return parsed(await self._judge("Monitoring", "/monitor", table, named), schemas.Monitoring)

    async def monitor_live(
        self, model: Reference, **options: Unpack[keywords.LiveMonitorOptions]
    ) -> schemas.Monitoring:
        """The same, on the rows that a version has scored."""
        name, version = split_reference(model)
        response = await self._get(f"{model_path(name)}/monitor", **{"version": version, **options})
        return parsed(response, schemas.Monitoring)

    # The log

    async def turn_log_on(self, model: str, **settings: Unpack[keywords.LogSettings]) -> schemas.LogSettings:
        """Keep the model's predictions with their inputs, or change the settings of its log."""
        body = json_body({name: value for name, value in settings.items() if value is not None})
        request = Request("PUT", f"{model_path(model)}/log", body=body, effect=Effect.CHANGES_ONCE)
        return parsed(await self._transport.send(request), schemas.LogSettings)

    async def log_settings(self, model: str) -> schemas.LogSettings:
        """Raises `NotFound` if the log is off."""
        return parsed(await self._get(f"{model_path(model)}/log"), schemas.LogSettings)

    async def delete_log(self, model: str) -> None:
        """Turn the log off, and erase all that it holds."""
        await self._delete(f"{model_path(model)}/log")

    async def logged_predictions(
        self, model: str, *, limit: int = 100, **options: Unpack[keywords.ListingOptions]
    ) -> list[schemas.LoggedPrediction | schemas.LoggedOutcomesPrediction]:
        """The newest `limit` predictions that match."""
        found: list[schemas.LoggedPrediction | schemas.LoggedOutcomesPrediction] = []
        after = None
        while len(found) < limit:
            size = min(limit - len(found), LARGEST_LOG_PAGE)
            response = await self._get(f"{model_path(model)}/predictions", limit=size, after=after, **options)
            page = parsed(response, schemas.LoggedPredictions)
            found += page.predictions
            if (after := page.next) is None:
                break
        return found

    async def log_frame(
        self, model: str, library: Library = "pandas", **options: Unpack[keywords.ListingOptions]
    ) -> Any:
        """Every prediction that matches, as a frame that `train`, `evaluate`, `compare` and `recalibrate` take."""
        request = Request("GET", f"{model_path(model)}/predictions", options, accept=reading.frame_media_type(library))
        response = await self._transport.send(request)
        return await run_sync(reading.log_frame, library, response)

    async def erase_predictions(self, model: str, id: str | int) -> None:
        """Erase the predictions of one id, with their inputs and outcomes."""
        path = f"{model_path(model)}/predictions"
        await self._transport.send(Request("DELETE", path, {"id": id}, effect=Effect.CHANGES_ONCE))

    async def post_outcomes(
        self,
        table: Table,
        model: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[keywords.OutcomesOptions],
    ) -> schemas.PostedCounts:
        """Give logged predictions their outcomes, from a table with `id_column` and the model's target."""
        upload = await run_sync(as_upload, table, options, Use.ROWS)
        path, headers = f"{model_path(model)}/outcomes", once(idempotency_key)
        request = Request("POST", path, upload.options, upload.body, Effect.CHANGES_ONCE, headers=headers)
        return parsed(await self._transport.send(request, "Posting outcomes"), schemas.PostedCounts)

    # Models and versions

    async def models(self) -> list[schemas.ListedModel]:
        """Every model, by name."""
        page = parsed(await self._get("/models"), schemas.ModelList)
        found = page.models
        while page.next is not None:
            page = parsed(await self._get("/models", after=page.next), schemas.ModelList)
            found += page.models
        return found

    async def model(self, model: str) -> schemas.ModelDetail:
        """All of a model's versions, its aliases and the history of their moves."""
        detail = parsed(await self._get(model_path(model)), schemas.ModelDetail)
        while detail.next is not None:
            page = parsed(await self._get(model_path(model), after=detail.next), schemas.ModelDetail)
            detail.versions += page.versions
            detail.next = page.next
        return detail

    async def version(self, model: Reference, *, curves: bool = False) -> schemas.Version:
        """What `train` gave, with the aliases that the version has now."""
        return parsed(await self._get(version_path(model), curves=curves), schemas.Version)

    async def input_schema(self, model: Reference) -> dict[str, Any]:
        """The JSON Schema of one input row, with an example."""
        return reading.json_object(await self._get(f"{version_path(model)}/schema"))

    async def report(self, model: Reference) -> str:
        """One self-contained HTML page."""
        return (await self._transport.send(Request("GET", f"{version_path(model)}/report", accept="text/html"))).text

    @overload
    async def export(
        self, model: Reference, format: Literal["json"] = "json", **options: Unpack[keywords.ExportOptions]
    ) -> dict[str, Any]: ...

    @overload
    async def export(
        self, model: Reference, format: Literal["sql"], **options: Unpack[keywords.ExportOptions]
    ) -> str: ...

    @overload
    async def export(
        self, model: Reference, format: Literal["joblib"], **options: Unpack[keywords.ExportOptions]
    ) -> bytes: ...

    async def export(self, model: Reference, format: str = "json", **options: Unpack[keywords.ExportOptions]) -> Any:
        """The model, to run elsewhere: an artifact for `import_version`, a query, or the bytes of a pipeline."""
        response = await self._get(f"{version_path(model)}/export", format=format, **options)
        if format == "json":  # Untyped, since its checksum covers exactly what the service wrote.
            return reading.json_object(response)
        return response.text if format == "sql" else response.content

    async def delete_version(self, version: Reference, *, force: bool = False) -> None:
        """Delete a version that has no alias, such as `churn@3`."""
        await self._delete(version_path(version), force=force)

    async def delete_model(self, model: str, *, force: bool = False) -> None:
        """Delete a model with all of its versions and its log."""
        await self._delete(model_path(model), force=force)

    # Aliases

    async def set_alias(
        self,
        version: Reference,
        alias: str,
        *,
        expected: int | None = None,
        force: bool = False,
        reason: str | None = None,
    ) -> schemas.Alias:
        """Point an alias at a version. With `expected`, only if it now points at that one."""
        name, which = split_reference(version)
        number = int(which) if which.isdecimal() else (await self.version(version)).version
        path = alias_path(name, alias)
        move = json_body({"version": number, "expected": expected, "force": force, "reason": reason})
        try:
            response = await self._transport.send(Request("PUT", path, body=move, effect=Effect.CHANGES_TWICE))
        except OddsmithError as error:
            if not error.may_have_run:
                raise
            # Sent again, the move could undo a later one. This one changes nothing, and succeeds only if it was made.
            check = json_body({"version": number, "expected": number})
            try:
                response = await self._transport.send(Request("PUT", path, body=check))
            except OddsmithError:
                raise error from error.__cause__
        return parsed(response, schemas.Alias)

    async def promote(
        self, version: Reference, *, expected: int | None = None, force: bool = False, reason: str | None = None
    ) -> schemas.Alias:
        """Point `production` at a version. Once this returns, every replica serves it."""
        return await self.set_alias(version, "production", expected=expected, force=force, reason=reason)

    async def roll_back(
        self,
        model: str,
        alias: str = "production",
        *,
        expected: int | None = None,
        version: int | None = None,
        reason: str | None = None,
        idempotency_key: str | None = None,
    ) -> schemas.Alias:
        """Undo the alias's last move that is not yet undone.

        With `expected`, only if it now points at that version; with `version`, only if it would return to that one.
        """
        path = f"{alias_path(model, alias)}/rollback"
        undoing = {"expected": expected, "version": version, "reason": reason}
        return parsed(await self._change_once(path, undoing, idempotency_key, {}), schemas.Alias)

    async def delete_alias(self, model: str, alias: str, *, reason: str | None = None) -> None:
        """Delete an alias. `roll_back` brings it back."""
        await self._delete(alias_path(model, alias), reason=reason)
