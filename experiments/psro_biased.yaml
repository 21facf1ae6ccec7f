# @package _global_
# PSRO on rock-paper-scissors in which rock wins double. The equilibrium is (1/4, 1/2, 1/4).
defaults:
  - override /env: matrix
  - override /competition: psro

env:
  kwargs:
    payoffs: [[0, -1, 2], [1, 0, -1], [-2, 1, 0]]
algorithm:
  num_envs: 1024
  batch_env_steps: 1024
  minibatches: 1
  lr: 0.02
  entropy: 0.0
model:
  agent_id: false
  hidden: [16]
competition:
  every_env_steps: 16384
  episodes: 4096
evaluation:
  episodes: 0
stop:
  env_steps: 131072
