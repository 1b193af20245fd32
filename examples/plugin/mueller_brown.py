"""A plug-in: the Müller-Brown surface as a NumPy callable. A machine-learned or Fortran surface has the same shape.

Install it beside Separatrix, for the API and for every worker, with `pip install examples/plugin`. Then study it:

    {"system": "mueller_brown", "energy": -30, "budget": 200}
"""

import numpy as np
from numpy.typing import NDArray

from separatrix_core.dynamics.plugin import numpy_potential
from separatrix_core.dynamics.system import Definition

HEIGHTS = np.array([-200, -100, -170, 15])
CENTRES = np.array([[1, 0], [0, 0.5], [-0.5, 1.5], [-1, 1]])
CURVATURES = np.array([[[-2, 0], [0, -20]], [[-2, 0], [0, -20]], [[-13, 11], [11, -13]], [[1.4, 0.6], [0.6, 1.4]]])


def energy_and_gradient(q: NDArray[np.float64], **parameters: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """V with shape (n,) and ∇V with shape (n, 2), at (n, 2) coordinates."""
    offsets = q[:, None] - CENTRES
    slopes = (CURVATURES * offsets[:, :, None]).sum(axis=3)
    terms = HEIGHTS * np.exp((offsets * slopes).sum(axis=2) / 2)
    return terms.sum(axis=1), (terms[:, :, None] * slopes).sum(axis=1)


SYSTEM = Definition(
    description="Three wells in a row. Trajectories start in the shallow middle one.",
    citation="K. Müller and L. D. Brown, Theor. Chim. Acta 53, 75 (1979)",
    hamiltonian="(p_x^2 + p_y^2)/(2*m)",
    parameters={"m": 1},
    potential=numpy_potential(energy_and_gradient, domain=[[-2, 1.5], [-0.6, 2.5]]),
    energy=-30,
    coordinate="y",
    surfaces=(0.47,),
    exits={"reactant": "y > 1.1", "product": "y < 0.05"},
    max_time=5,
)
