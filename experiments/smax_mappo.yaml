# @package _global_
# MAPPO against SMAX's scripted enemy. See docs/results.md.
defaults:
  - override /env: jaxmarl
  - override /algorithm: mappo

env:
  kwargs:
    task: smax_2s3z
model:
  hidden: [128, 128]
  agent_id: true   # as in JaxMARL's baseline
algorithm:
  num_envs: 256
  batch_env_steps: 8192
  epochs: 2
  minibatches: 8
  lr: 2.0e-3
  gae_lambda: 0.9
  entropy_end: 0.0
stop:
  env_steps: 1_000_000
