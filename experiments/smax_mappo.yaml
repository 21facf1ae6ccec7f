# @package _global_
# MAPPO against SMAX's scripted enemy. See docs/results.md.
defaults:
  - override /env: jaxmarl
  - override /algorithm: mappo

env:
  kwargs:
    task: smax_3m
algorithm:
  num_envs: 256
  batch_env_steps: 4096
  epochs: 4
  minibatches: 4
  lr: 4.0e-3
  gae_lambda: 0.9
  entropy_end: 0.0
model:
  agent_id: false
stop:
  env_steps: 2_000_000
