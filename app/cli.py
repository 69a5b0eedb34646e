"""The `oddsmith` command. Workers import this module again as they start, so it imports little."""

import os
import tempfile
from typing import Annotated, Any

import typer

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
APPLICATION = "app.main:app"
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


def _anchor_sqlite_path() -> None:
    """A serving process that replaces another may start in a different folder, and must find the same registry."""
    from app.settings import Settings

    scheme, separator, path = Settings().database_url.partition(":///")
    if scheme.startswith("sqlite") and path not in ("", ":memory:"):
        os.environ["ODDSMITH_DATABASE_URL"] = f"{scheme}{separator}{os.path.abspath(path)}"


@cli.callback()
def oddsmith() -> None:
    """Train, version, serve and audit logistic risk scores."""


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
    options: dict[str, Any] = {
        "host": host,
        "port": port,
        "workers": workers,
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
        "http": "app.api.http_protocol:HttpProtocol",
        "ws": "none",
        "lifespan": "on",
        "timeout_keep_alive": KEEP_ALIVE_SECONDS,
        "timeout_worker_healthcheck": HEALTH_CHECK_SECONDS,
    }
    if workers == 1:
        uvicorn.run(APPLICATION, **options)
        return
    from app.api.supervisor import Supervisor

    _anchor_sqlite_path()
    with tempfile.TemporaryDirectory(prefix="oddsmith-metrics-", ignore_cleanup_errors=True) as shared:
        os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", shared)
        exit_code = Supervisor(uvicorn.Config(APPLICATION, **options)).serve()
    raise typer.Exit(exit_code)
