"""From the sources of a device's layers to the binary policy and its context files."""
