# @package _global_
# Makes trained:rps, a recurrent player that works out which of seven scripted opponents it faces.
defaults:
  - override /env: rps
  - override /algorithm: ippo
  - override /model: gru

env:
  kwargs: {max_cycles: 100}
players:
  player_1:   # one is drawn for each match
    - {who: rock, weight: 1}
    - {who: paper, weight: 1}
    - {who: scissors, weight: 1}
    - {who: cycle, weight: 2}
    - {who: win_stay_lose_shift, weight: 3}
    # These two punish habits, so that it does not settle into one against a stranger.
    - {who: frequency_hunter, weight: 2}
    - {who: response_hunter, weight: 2}
model:
  previous: true   # the game does not show a player its own last throw
  hidden: [32]
algorithm:
  num_envs: 128
  batch_env_steps: 6400
  sequence_length: 25
  lr: 5.0e-3
  gamma: 0.8       # a throw matters for only a few rounds
  gae_lambda: 0.8
  entropy: 0.03
stop:
  env_steps: 1_500_000
evaluation:
  episodes: 0
resources:
  threads: 1
