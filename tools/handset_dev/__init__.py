"""Lints and tests a checkout. It is not installed with the package."""
