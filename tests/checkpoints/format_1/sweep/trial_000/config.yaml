env:
  name: simple_spread
  factory: null
  kwargs:
    max_cycles: 4
    N: 2
  preprocessing: {}
  twin: true
  teams: {}
  controller: null
algorithm:
  name: iql
  num_envs: 2
  batch_env_steps: 120
  updates: 1
  batch_size: 8
  buffer_size: 256
  warmup_env_steps: 8
  sequence_length: 32
  lr: 0.005
  lr_end: 0.1
  gamma: 0.9
  tau: 0.05
  max_grad_norm: 10.0
  epsilon_start: 1.0
  epsilon_end: 0.05
  exploration_fraction: 0.3
  double_q: true
model:
  normalize_observations: true
  agent_id: false
  previous: false
  share_encoder: null
  name: auto
  hidden:
  - 4
  activation: relu
  channels:
  - 16
  - 32
  kernels:
  - 8
  - 4
  strides:
  - 4
  - 2
  features: 256
  planes: 32
  blocks: 2
  board_features: 128
competition:
  name: none
  every_env_steps: null
  population: 2
  latest: 1.0
  priority: 0.0
  anchors: {}
  episodes: 1
  restart: false
sharing: group
players: {}
warm_start: null
trust: false
seed: 0
run_dir: sweep/trial_000
stop:
  env_steps: 480
  minutes: null
evaluation:
  every_env_steps: 240
  episodes: 2
  against: random
  video: false
  times: 3
checkpoints:
  every_env_steps: 240
  every_minutes: 5.0
  keep: 3
  best: evaluation/score
  replay: false
resources:
  runners: 0
  learners: 0
  gpus: 0.0
  threads: 1
ray:
  address: null
