# The defaults of 0.1, whose runs did not record their commands. Never change a value in this folder.
# A preset that is missing here is taken from conf/, so copy it here before you change its values.
defaults:
  - _self_
  - scale: auto
  - program: null
  - data: demo
  - space: null
  - method: ood
  - search: darts
  - hypergradient: darts
  - kernel: rbf
  - perturbation: token
  - select: top
  - recipe: plain
  - row: null
  - model: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
seed: 0
out: null
device: auto
until: null
architecture: null
search_data: null
lambda_mmd: 1.5
unroll_steps: 1
checkpoint_every: null
checkpoint_minutes: 15
log_every: null
tensorboard: false
data:
  src: null
  tgt: null
  train: null
  valid: null
  test: null
  tests: {}
  ood_valid: null
  held_out: 1000
  stand_in: false
  max_pairs: null
  subset_seed: 0
  encoding: null
  check_hashes: true
  vocab_size: null
  max_tokens: 256
  moses: false
  clean:
    max_ratio: 3.0
    duplicates: true
    copies: true
    overlap: true
model:
  width: null
  ffn: null
  heads: null
  layers: null
  dropout: 0.1
  norm: before
method:
  strategy: differentiable
  architecture: null
  shift: learned
  distance: mmd
  raises_loss: false
  judge_on: train
  trains_on_shift: false
search:
  steps: null
  batch_tokens: null
  lr: null
  lr_warmup: null
  lr_decay: null
  label_smoothing: 0.1
  warmup_steps: 0
  share_pass: false
  architecture_lr: null
  architecture_decay: 1.0e-3
hypergradient:
  weights: null
  perturbation: null
  radius: 0.01
  variant: scaled
  iterations: 3
  damping: 1.0
  neumann_step: null
kernel:
  bandwidths: [0.5, 1.0, 2.0]
  median: true
perturbation:
  lr: null
  init_std: 1.0e-3
  max_size: null
  noise_mean: 2.7689e-5
  noise_std: 0.0026
select:
  size: 3
  also: []
  steps: null
  penalty: 0.0
  cost: parameters
recipe:
  copying_start: false
  invented_words: 0.0
train:
  steps: null
  batch_tokens: null
  lr: null
  lr_warmup: null
  lr_decay: null
  label_smoothing: 0.1
  clip_norm: 1.0
  validate_every: null
  patience: 10
  average: 5
decode:
  beam: 4
  length_penalty: 0.6
  repeat_penalty: 0.0
compute:
  precision: auto
  pass_tokens: null
  checkpointing: false
  compile: false
