"""Benchmarks: a suite says what to measure, and the rest of this package runs and reports it."""
