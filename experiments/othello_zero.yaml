# @package _global_
# Othello by AlphaZero. Dense layers judge many more positions in a CPU's second than convolutions.
defaults:
  - override /env: othello_board
  - override /algorithm: alphazero
  - override /model: mlp

algorithm:
  num_envs: 1024
  batch_env_steps: 16384
  opening_moves: 10
  value_scale: 0.1
  td_lambda: 0.85
  window: 262144
  lr: 1.5e-3
model:
  hidden: [384, 256, 256]
stop:
  env_steps: 6e6
evaluation:
  against: positional
  episodes: 64
