"""Time every feature through every interface, beside the core's own time for the same work."""
