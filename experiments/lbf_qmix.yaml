# @package _global_
# QMIX on the Level-Based Foraging tasks of Papoudakis et al. 2021. See docs/results.md.
defaults:
  - override /env: lbf
  - override /algorithm: qmix
  - override /model: gru   # without memory, a greedy agent can repeat a blocked move for ever

env:
  reward: team_sum
  kwargs:
    task: 8x8-2p-2f-coop
    rules: v1   # as the package was in 2021
model:
  hidden: [128]
  activation: tanh
  previous: action
  agent_id: true   # as in the paper
algorithm:
  num_envs: 128
  batch_env_steps: 2048
  updates: 12
  batch_size: 512
  buffer_size: 40_000
  sequence_length: 12
  double_q: false
  td_lambda: 0.3
  gamma: 0.93
  lr: 5.0e-3
  lr_end: 0.0
  tau: 0.04
  # With less, agents that block each other fill the buffer with one position.
  epsilon_end: 0.1
stop:
  env_steps: 2_000_000
