"""The benchmark's workloads at ten times their size, and inputs of more than 2**31 entries."""
