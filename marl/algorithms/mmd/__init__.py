"""Magnetic mirror descent: `mmd`."""
