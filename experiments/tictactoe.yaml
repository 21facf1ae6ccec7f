# @package _global_
# Tic-tac-toe by self-play alone. The entropy bonus keeps odd positions coming up.
defaults:
  - override /env: tictactoe

algorithm:
  num_envs: 64
  batch_env_steps: 2048
  entropy: 0.3
  entropy_end: 0.1
  lr: 0.003
  gae_lambda: 0.5
model:
  agent_id: false
  hidden: [128, 128]
stop:
  env_steps: 600000
