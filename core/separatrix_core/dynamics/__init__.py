"""From a Hamiltonian to the fates of its trajectories. `problem.Problem` is the way in."""
