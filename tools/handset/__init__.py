"""Builds, boots, checks and measures the emulated handset."""
