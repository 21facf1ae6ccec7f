# @package _global_
# Othello by AlphaZero. Dense layers judge many more positions in a CPU's second than convolutions.
defaults:
  - override /env: othello_board
  - override /algorithm: alphazero
  - override /model: mlp

algorithm:
  num_envs: 512
  batch_env_steps: 16384
  opening_moves: 10
  window: 262144
  lr: 1e-3
model:
  hidden: [384, 256, 256]
stop:
  env_steps: 2e7
evaluation:
  against: positional
  episodes: 64
