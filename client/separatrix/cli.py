"""The `separatrix` command. Each command imports what it needs, so that `--help` stays quick."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Learn which initial conditions react, escape or roam.")


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to bind. Any but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data_dir: Annotated[Path | None, typer.Option(help="Where studies are kept.", show_default="~/.separatrix")] = None,
) -> None:
    """Run the service. With no SEPARATRIX_BROKER_URL, it also does the work."""
    from separatrix_service import server
    from separatrix_worker.settings import Settings

    server.serve(Settings(data_dir=data_dir) if data_dir else Settings(), host=host, port=port)


@app.command()
def worker(
    concurrency: Annotated[int | None, typer.Option(min=1, help="Processes.", show_default="one a core")] = None,
) -> None:
    """Run a Celery worker on SEPARATRIX_BROKER_URL and SEPARATRIX_DATABASE_URL."""
    from separatrix_worker.broker import main

    main(concurrency=concurrency)
