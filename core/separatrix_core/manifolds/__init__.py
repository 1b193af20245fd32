"""Periodic orbits, their manifolds and dividing surfaces, and the kinds of trajectory that they define."""
