# @package _global_
# The workload of docs/benchmarks.md: separate 64x64 ReLU actors and critics for the two groups.
defaults:
  - override /env: simple_adversary
  - override /algorithm: ippo
  - override /model: mlp

env:
  kwargs: {N: 2, continuous_actions: false}
algorithm:
  num_envs: 512
  batch_env_steps: 12800
  epochs: 4
  minibatches: 4
  gamma: 0.99
model:
  agent_id: false
  hidden: [64, 64]
  activation: relu
evaluation:
  episodes: 0
