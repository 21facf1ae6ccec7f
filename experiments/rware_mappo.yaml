# @package _global_
# MAPPO on the multi-robot warehouse. See docs/results.md.
defaults:
  - override /env: rware
  - override /algorithm: mappo

env:
  reward: team_sum
  kwargs:
    task: tiny-4ag
model:
  agent_id: false
  hidden: [128, 64]
algorithm:
  num_envs: 256
  batch_env_steps: 8192
  epochs: 2
  minibatches: 4
  lr: 1.5e-3
  gamma: 0.98
  # Most early batches have no delivery. Standardised, their advantages would be the critic's noise
  # at full strength, and the policy would follow that until it no longer explored.
  normalize_advantages: false
  normalize_values: false
  entropy: 4.0e-4
stop:
  env_steps: 20_000_000
