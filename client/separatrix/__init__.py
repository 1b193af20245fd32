"""Learn which initial conditions of a Hamiltonian system react, escape or roam.

import separatrix

study = separatrix.local().run(system="henon_heiles", energy=0.19)
study.plot()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from separatrix.client import Client, local
    from separatrix.errors import InputError, InvalidRequest, NotFound, ServiceError, StudyFailed, Unreachable
    from separatrix.offline import load_model
    from separatrix.study import Study
    from separatrix.sweep import Sweep

__all__ = [
    "Client",
    "InputError",
    "InvalidRequest",
    "NotFound",
    "ServiceError",
    "Study",
    "StudyFailed",
    "Sweep",
    "Unreachable",
    "load_model",
    "local",
]

_MODULES = {"Client": "client", "local": "client", "load_model": "offline", "Study": "study", "Sweep": "sweep"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Names load on first use, since `separatrix --help` imports this package too."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'errors')}"), name)

    def __dir__() -> list[str]:
        return __all__
