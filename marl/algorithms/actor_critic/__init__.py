"""Actors with central critics, from replay: `maddpg` and `masac`."""
