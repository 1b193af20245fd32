"""The tests. Benchmarks share their servers."""
