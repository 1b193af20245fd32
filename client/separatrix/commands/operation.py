"""What `serve` and `worker` share."""

import sys
from pathlib import Path

from pydantic import ValidationError

from separatrix_worker.settings import Settings


def settings(data_dir: Path | None) -> Settings:
    """A wrong setting is reported by its environment variable, and without its value, which may be a secret."""
    try:
        return Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        for fault in error.errors():
            message = fault["msg"].removeprefix("Value error, ")
            print(f"Error: SEPARATRIX_{str(fault['loc'][0]).upper()}: {message}", file=sys.stderr)
        sys.exit(2)
