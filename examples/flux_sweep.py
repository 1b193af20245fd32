"""The flux out of the Hénon-Heiles well against the energy, beside the harmonic estimate of transition state theory."""

import numpy as np
from matplotlib import pyplot

import separatrix

energies = np.linspace(0.17, 0.23, 4)
with separatrix.local() as client:
    rows = (
        client.submit_sweep(system="henon_heiles", energies=energies, directions="forward", budget=100)
        .wait()
        .flux()
        .rows
    )

top = [row for row in rows if row.name == "top"]
flux = np.array([row.flux for row in top])
errors = np.abs(np.transpose([row.flux_interval for row in top]) - flux)

figure, ax = pyplot.subplots(figsize=(4.5, 3.2), layout="constrained")
ax.errorbar([row.value for row in top], flux, errors, fmt="o", label="through the top channel")
# The orbit across the saddle, at E = 1/6, has the frequency √3.
ax.plot(energies, 2 * np.pi * (energies - 1 / 6) / np.sqrt(3), label="2π (E − 1/6) / √3")
ax.set(xlabel="E", ylabel="flux")
ax.legend()
figure.savefig("flux_sweep.png", dpi=200)
