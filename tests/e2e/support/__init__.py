"""What the end-to-end tests, the samples and the benchmarks share."""
