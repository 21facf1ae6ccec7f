"""The Q-learning family: `iql`, `vdn` and `qmix`."""
