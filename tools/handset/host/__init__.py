"""The machine that the tool runs on: its processes, its cache, apt, progress and errors."""
