# @package _global_
# IPPO in Overcooked, with JaxMARL's fading shaped rewards. See docs/results.md.
defaults:
  - override /env: jaxmarl
  - override /algorithm: ippo
  - override /model: mlp

env:
  kwargs:
    task: overcooked_cramped_room
callbacks: [fade_shaping]
algorithm:
  num_envs: 128
  batch_env_steps: 4096
  epochs: 2
  minibatches: 8
  lr: 2.0e-3
  gamma: 0.98
  gae_lambda: 0.9
  entropy: 0.02
  entropy_end: 0.0
model:
  agent_id: false
stop:
  env_steps: 2_000_000
