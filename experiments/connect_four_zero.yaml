# @package _global_
# Connect Four by AlphaZero.
defaults:
  - override /env: connect_four
  - override /algorithm: alphazero
  - override /model: lines

algorithm:
  num_envs: 512
  batch_env_steps: 8192
  opening_moves: 8
  # A softer policy leaves search more moves to look at.
  value_scale: 0.06
  td_lambda: 0.85
  window: 131072
  lr: 3e-3
model:
  agent_id: false
stop:
  env_steps: 3e6
