# @package _global_
# MAPPO on the Level-Based Foraging tasks of Papoudakis et al. 2021. See docs/results.md.
defaults:
  - override /env: lbf
  - override /algorithm: mappo

env:
  reward: team_sum
  kwargs:
    task: 8x8-2p-2f-coop
    rules: v1   # as the package was in 2021
model:
  hidden: [128, 128]
  agent_id: true   # as in the paper
algorithm:
  num_envs: 256
  batch_env_steps: 6400
  epochs: 2
  minibatches: 8
  lr: 3.0e-3
  gamma: 0.95
  gae_lambda: 0.85
  entropy: 0.03
  entropy_end: 0.2
stop:
  env_steps: 5_000_000
