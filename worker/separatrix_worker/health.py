"""A container's health check: `python -m separatrix_worker.health` succeeds if a worker on this host holds a lease."""

import socket
import sys

from sqlalchemy import select

from separatrix_worker.database import Database, Now
from separatrix_worker.schema import workers
from separatrix_worker.settings import Settings

if __name__ == "__main__":
    here = workers.c.name.endswith(f"@{socket.gethostname()}", autoescape=True)
    with Database(Settings()).read() as connection:
        if not connection.scalar(select(workers.c.name).where(here, workers.c.expires > Now())):
            sys.exit("No worker on this host holds a lease.")
