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
  agent_id: false
  hidden: [128, 128]
algorithm:
  num_envs: 128
  batch_env_steps: 2048
  updates: 8
  batch_size: 512
  n_step: 5
  gamma: 0.95
  reward_scale: 5.0
  lr: 3.0e-3
  tau: 0.05
stop:
  env_steps: 2_000_000
