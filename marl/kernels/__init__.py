"""Small networks on a CPU, compiled by Numba. `layers.py` is the way in."""
