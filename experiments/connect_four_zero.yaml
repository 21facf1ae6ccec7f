# @package _global_
# Connect Four by AlphaZero.
defaults:
  - override /env: connect_four
  - override /algorithm: alphazero

algorithm:
  num_envs: 512
  batch_env_steps: 8192
  opening_moves: 8
  window: 98304
  reuse: 6
  lr: 3e-3
model:
  agent_id: false
  hidden: [192, 128, 128]
stop:
  env_steps: 1.2e6
