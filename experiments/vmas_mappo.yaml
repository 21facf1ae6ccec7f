# @package _global_
# MAPPO on VMAS's balance. See docs/results.md.
defaults:
  - override /env: vmas
  - override /algorithm: mappo

env:
  kwargs:
    task: balance
algorithm:
  num_envs: 512
  batch_env_steps: 8192
  lr: 3.0e-3
  gae_lambda: 0.9
  entropy: 0.0
stop:
  env_steps: 1_000_000
