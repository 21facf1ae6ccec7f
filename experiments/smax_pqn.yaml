# @package _global_
# PQN-VDN against SMAX's scripted enemy. See docs/results.md.
defaults:
  - override /env: jaxmarl
  - override /algorithm: pqn

env:
  kwargs:
    task: smax_2s3z
model:
  hidden: [128, 128]
  agent_id: true   # as in JaxMARL's baseline
algorithm:
  num_envs: 128
  batch_env_steps: 4096
  epochs: 2
  minibatches: 16
  lr: 1.0e-3
  # The rest are the baseline's.
  td_lambda: 0.85
  epsilon_end: 0.01
  exploration_fraction: 0.1
  max_grad_norm: 1.0
stop:
  env_steps: 1_000_000
