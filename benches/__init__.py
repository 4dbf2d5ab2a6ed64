"""Times minrisk beside its peers. See docs/benchmarks.md."""
