"""The Python client and the `separatrix` command."""
