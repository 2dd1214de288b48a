"""Checks and times the forward pass as a GPU runs it. See docs/devices.md."""
