"""Learns a service's .sp file from watching it. docs/guide/learning.md describes the method."""
