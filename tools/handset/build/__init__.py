"""Turns a device folder into a kernel and images."""
