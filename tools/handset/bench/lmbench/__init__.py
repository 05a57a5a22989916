"""lmbench in a confined guest, for the suites that compare kernels."""
