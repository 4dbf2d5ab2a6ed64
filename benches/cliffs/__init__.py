"""Looks for slow spots between the sizes of the benchmark. See docs/benchmarks.md."""
