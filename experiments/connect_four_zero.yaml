# @package _global_
# Connect Four by AlphaZero.
defaults:
  - override /env: connect_four
  - override /algorithm: alphazero
  - override /model: lines

algorithm:
  num_envs: 1024
  batch_env_steps: 16384
  opening_moves: 8
  # A softer policy leaves search more moves to look at.
  value_scale: 0.06
  td_lambda: 0.85
  window: 262144
  lr: 2.5e-3
model:
  agent_id: false
  cell_features: 12
  hidden: [256, 128, 128]
stop:
  env_steps: 3e6
