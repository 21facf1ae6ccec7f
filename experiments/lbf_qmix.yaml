# @package _global_
# QMIX on the Level-Based Foraging tasks of Papoudakis et al. 2021. See docs/results.md.
defaults:
  - override /env: lbf
  - override /algorithm: qmix

env:
  reward: team_sum
  kwargs:
    task: 8x8-2p-2f-coop
    rules: v1   # as the package was in 2021
model:
  hidden: [128, 128]
  agent_id: true   # as in the paper
algorithm:
  num_envs: 128
  batch_env_steps: 2048
  updates: 12
  batch_size: 512
  buffer_size: 100_000
  td_lambda: 0.6
  gamma: 0.95
  lr: 2.0e-3
  tau: 0.04
  exploration_fraction: 0.2
stop:
  env_steps: 2_000_000
