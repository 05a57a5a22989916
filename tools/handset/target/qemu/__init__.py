"""Runs the images in QEMU and talks to the guest."""
