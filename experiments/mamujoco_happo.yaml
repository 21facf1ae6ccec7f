# @package _global_
# HAPPO on a cheetah whose two legs are two agents. See docs/results.md.
defaults:
  - override /env: mamujoco
  - override /algorithm: happo

env:
  kwargs:
    task: HalfCheetah_2x3
algorithm:
  num_envs: 32
  batch_env_steps: 2048
  epochs: 5
  lr: 2.0e-3
  gamma: 0.97
  gae_lambda: 0.9
stop:
  env_steps: 500_000
