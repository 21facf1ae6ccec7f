"""Continuous control from replay: `maddpg` and `masac`."""
