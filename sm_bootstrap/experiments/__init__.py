"""The published scenarios and the benchmarks."""
