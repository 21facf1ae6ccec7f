"""The PPO family: `ippo`, `mappo`, `happo` and `mat`."""
