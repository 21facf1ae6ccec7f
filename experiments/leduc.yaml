# @package _global_
# Makes trained:leduc. Magnetic mirror descent in self-play, with one network in both seats.
defaults:
  - override /env: open_spiel
  - override /algorithm: mmd

env:
  kwargs: {task: leduc_poker}
model:
  # The inputs are bits and small counts. Standardised, a rare bit would be large.
  normalize_observations: false
algorithm:
  num_envs: 2048
  batch_env_steps: 32768
  spread_phases: false
  epochs: 1
  minibatches: 3
  lr: 0.008
  gae_lambda: 0.8
  entropy: 0.01
  entropy_end: 0.5
  # The magnet is a running average of the last policies, and does this term's work.
  kl: 0.0
  magnet: 1.0
  magnet_rate: 0.1
  barrier: 0.03
  barrier_end: 0.17
stop:
  env_steps: 6.0e7
checkpoints:
  best: null
resources:
  threads: 1
  runners: 0
