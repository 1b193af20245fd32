"""The mathematics of Separatrix: dynamics, learning and geometry. No I/O, no web, no queue."""
