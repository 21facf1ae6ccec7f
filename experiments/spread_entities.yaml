# @package _global_
# Three agents learn to cover three landmarks, and are also scored as six. See docs/results.md.
defaults:
  - override /env: simple_spread
  - override /algorithm: ippo
  - override /model: entities

model:
  share_encoder: true
algorithm:
  num_envs: 128
  batch_env_steps: 3200
  epochs: 2
  minibatches: 8
  lr: 5.0e-3
  gae_lambda: 0.8
  entropy_end: 0.0
stop:
  env_steps: 160_000
evaluation:
  tasks:
    six: {env.kwargs.N: 6, episodes: 256, reference: false}
