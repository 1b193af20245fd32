"""Start the whole service."""

from contextlib import closing

from separatrix_worker.nursery import Nursery
from separatrix_worker.process import start_logging
from separatrix_worker.settings import Settings


def serve(settings: Settings, *, host: str = "127.0.0.1", port: int = 8000, work: bool = True) -> None:
    """Serve until SIGINT or SIGTERM. Without `work` it starts sooner and serves the record, but runs no study."""
    start_logging(settings)
    with closing(Nursery("separatrix_worker.tasks:warm_up" if work else "")) as nursery:
        if work:
            nursery.start()
        from separatrix_service.listener import listen  # The nursery prepares meanwhile, on another core.

        listen(settings, nursery, host=host, port=port, work=work)
