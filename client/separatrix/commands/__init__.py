"""What the commands do. `separatrix.cli` declares them, and imports from here only the one that is run."""
