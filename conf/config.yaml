# Later entries win, and the command line wins over all. A null marked "scale" is filled by the scale.
defaults:
  - _self_
  - scale: auto
  - data: demo
  - method: ood
  - search: darts
  - hypergradient: darts
  - kernel: rbf
  - perturbation: token
  - model: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
out: null               # the run folder; null names one under runs/ from the settings
device: auto            # auto, cpu, cuda or cuda:N
until: null             # stop after: data, search or train
architecture: null      # a JSON file or a shipped name; retrains it and skips the search
lambda_mmd: 1.5         # weight of the domain distance at level II
checkpoint_every: null  # steps; scale
log_every: null         # steps; scale

data:
  src: null             # language codes
  tgt: null
  train: null           # a corpus, or a list of them
  valid: null           # null splits it from the training corpus
  test: null            # the in-domain test; null splits it from the training corpus
  tests: {}             # out-of-domain tests: +data.tests.NAME=CORPUS
  held_out: 1000        # pairs in each such split, up to 5% of the corpus
  vocab_size: null      # scale
  max_tokens: 256       # longer training pairs are dropped; longer input is translated in parts
  clean:                # applies to the training corpus only
    max_ratio: 3.0      # how far the sides' length ratio may stray from the corpus's usual one; null for any
    duplicates: true
    copies: true        # pairs whose sides are the same
    overlap: true       # pairs whose source is also in a validation or test set

model:
  width: null           # scale, or model=
  ffn: null
  heads: null
  layers: null          # on each side
  dropout: 0.1
  norm: before          # before or after the residual

search:
  steps: null           # all stages together; scale
  batch_tokens: null    # scale
  lr: null              # the weights' peak rate; a scale that leaves it null means (width * lr_warmup) ** -0.5
  lr_warmup: null       # steps; scale
  lr_decay: null        # inverse_sqrt, linear or none; scale
  label_smoothing: 0.1
  architecture_lr: null # scale
  architecture_decay: 1.0e-3

hypergradient:
  radius: 0.01          # length of the finite difference's offset

kernel:
  bandwidths: [0.5, 1.0, 2.0]  # multiples of the median distance; the kernel is averaged over them

perturbation:
  lr: null              # scale
  init_std: 1.0e-3

train:
  steps: null           # scale; raising it continues a finished run
  batch_tokens: null    # scale
  lr: null              # as in search
  lr_warmup: null
  lr_decay: null
  label_smoothing: 0.1
  clip_norm: 1.0        # null for no clipping
  validate_every: null  # steps; scale
  patience: 10          # validations without a gain before stopping; null never stops early
  average: 5            # the most checkpoints averaged into the final model

decode:
  beam: 4
  length_penalty: 0.6

hydra:                  # oodnas keeps its own run folders
  output_subdir: null
  run:
    dir: .
  help:
    app_name: oodnas run
    template: |
      Search for an architecture, retrain it and score it. The same command again resumes the run.

        oodnas run data=toy
        oodnas run data=files data.src=en data.tgt=de data.train=corpus/train +data.tests.chat=corpus/chat

      Groups (GROUP=OPTION):

      $APP_CONFIG_GROUPS
      Settings (KEY=VALUE). The scale fills most of the nulls; add scale=quick to see them filled:

      $CONFIG
