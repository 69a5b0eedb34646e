"""The `oddsmith` command. Workers import this module again as they start, so it imports little."""

import os
import tempfile
from contextlib import nullcontext
from typing import Annotated

import typer

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
KEEP_ALIVE_SECONDS = 75  # Longer than that of the usual proxies, which otherwise reuse a closing connection.
HEALTH_CHECK_SECONDS = 60  # Uvicorn kills a serving process that is silent for longer, as one may be under load.


def _check_settings() -> None:
    from pydantic import ValidationError

    from app.settings import Settings

    try:
        Settings()
    except ValidationError as error:
        for fault in error.errors():
            typer.echo(f"ODDSMITH_{str(fault['loc'][0]).upper()}: {fault['msg']}.", err=True)
        raise typer.Exit(2) from None


@cli.callback()
def oddsmith() -> None:
    """Train, version, serve and audit logistic models of yes/no risks."""


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Serving processes, each with its own worker slots.")] = 1,
) -> None:
    """Run the service. Settings come from ODDSMITH_* environment variables."""
    import uvicorn

    os.environ["WEB_CONCURRENCY"] = str(workers)
    _check_settings()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with tempfile.TemporaryDirectory(prefix="oddsmith-metrics-") if workers > 1 else nullcontext("") as shared:
        if shared:
            os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", shared)
        uvicorn.run(
            "app.main:app",
            host=host,
            port=port,
            workers=workers,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            http="app.api.http_protocol:HttpProtocol",
            ws="none",
            lifespan="on",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_worker_healthcheck=HEALTH_CHECK_SECONDS,
        )
