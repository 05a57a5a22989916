"""What a device is, as values. Nothing here starts a process."""
