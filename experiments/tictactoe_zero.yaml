# @package _global_
# Tic-tac-toe by AlphaZero. The network alone then never loses.
defaults:
  - override /env: tictactoe
  - override /algorithm: alphazero

algorithm:
  num_envs: 256
  batch_env_steps: 2048
  # A game has nine moves, and the policy must also know the positions that poor play leads to.
  opening_moves: 5
  window: 16384
  batch_size: 256
model:
  agent_id: false
  hidden: [128, 128]
stop:
  env_steps: 2.5e5
