"""Learns a service's .sp file from watching it. docs/learning.md describes the method."""
