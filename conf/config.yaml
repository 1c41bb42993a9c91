# Later entries win, and the command line wins over all. A null marked "scale" is filled by the scale.
# The values below are the paper's. program/ours.yaml and recipe/robust.yaml hold all that the default changes.
# A size, a number of steps or a rate that is auto follows from the corpus.
defaults:
  - _self_
  - scale: auto
  - select: halving
  - program: ours
  - data: demo
  - space: wide
  - method: ood
  - search: darts
  - hypergradient: darts
  - kernel: rbf
  - perturbation: token
  - recipe: robust
  - row: null
  - model: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
plugins: []             # Python files or modules to import, for the parts that they register
out: null               # the run folder; null names one under runs/ from the settings
device: auto            # auto, cpu, cuda or cuda:N
until: null             # stop after: data, search or train
architecture: null      # a JSON file, a run folder or a shipped name; retrains it and skips the search
init_from: null         # a model or run to fine-tune; its architecture, sizes and vocabulary carry over
search_data: null       # search on this data preset, then retrain on `data`
lambda_mmd: 1.5         # weight of the domain distance at level II
effort: 1.0             # multiplies the steps of the search and of halving, where those are auto
unroll_steps: 1         # steps of the weights for each step of the levels above
batching: auto          # ragged, or bucketed: padded to a few lengths. auto is bucketed on a GPU and in bf16
checkpoint_every: null  # steps; scale
checkpoint_minutes: 15  # and at least this often
log_every: null         # steps; scale
tensorboard: false      # also write the metrics to tensorboard/ in the run folder

data:
  src: null             # language codes
  tgt: null
  train: null           # a corpus, or a list of them
  valid: null           # null splits it from the training corpus
  test: null            # the in-domain test; null splits it from the training corpus
  tests: {}             # out-of-domain tests: +data.tests.NAME=CORPUS
  ood_valid: null       # an out-of-domain corpus, or a test's name, for method=real_ood and select=halving
  held_out: 1000        # pairs in each such split, up to 5% of the corpus
  pseudo_ood: false     # keep the pseudo out-of-domain split out of the final training too, and score the model on it
  max_pairs: null       # train on this many: the best-scored, or else a seeded subset
  subset_seed: 0
  encoding: null        # of your own files, where it is not UTF-8 or UTF-16
  check_hashes: true    # false accepts a download whose hash is not the known one
  check_languages: true # false accepts text that looks swapped, or back_translation.text in another language
  vocab_size: null      # scale
  vocabulary: null      # a model or run whose vocabulary is used, where none is to be learned
  max_tokens: 256       # longer training pairs are dropped; longer input is translated in parts
  moses: false          # Moses-tokenise ahead of the subwords, as the paper does
  clean:                # applies to the training corpus only
    max_ratio: 3.0      # how far the sides' length ratio may stray from the corpus's usual one; null for any
    duplicates: true
    copies: true        # pairs whose sides are the same
    overlap: true       # pairs whose source is also in a validation or test set
    near_copies: true   # that counts sources that differ only in case, punctuation, spacing or Unicode form

model:
  width: null           # scale, or model=
  ffn: null
  heads: null
  layers: null          # on each side
  dropout: 0.1
  norm: before          # before or after the residual

space:                  # each space lists its operations, positions and output_heads
  per_layer: false      # each layer has its own choice of operations; otherwise all layers of a side share one
  include: []           # further registered operations, position schemes or output heads
  exclude: []           # those to leave out
  even_start: false     # every searched operation starts with an output as large as an FFN's
  budget: null          # the most that a found or drawn architecture may cost, as a multiple of the plain Transformer
  budget_on: parameters # or decoding: those that each output token passes through. Embeddings are not counted

method:                 # each method changes some of these
  strategy: differentiable  # what proposes architectures; or random, transformer or convolutional
  draws: 1              # architectures that random proposes; null is select.size
  shift: learned        # what is added to the source at level III: learned, gaussian or none
  distance: mmd         # what level II maximises: mmd, centred_mmd (blind to a common offset), l2 or none
  raises_loss: false    # level II raises the translation loss, where the paper's lowers it
  judge_on: train       # level III's text: train, half (the half that W does not see), ood_valid or pseudo_ood
  trains_on_shift: false  # the final training has three levels, and the third steps the weights

search:
  steps: null           # all stages together; scale; raising it continues a search of one stage
  batch_tokens: null    # scale
  optimizer: adam       # of the weights; as in train
  weight_decay: 0.0
  lr: null              # the weights' peak rate; a scale that leaves it null means (width * lr_warmup) ** -0.5
  lr_warmup: null       # steps; scale
  lr_decay: null        # inverse_sqrt, linear or none; scale
  label_smoothing: 0.1
  clip_norm: null       # as in train; the paper's search does not clip
  use_recipe: false     # train the supernet under the recipe too
  paths: null           # candidates of each decision that a step draws and mixes; null mixes them all
  warmup_steps: 0       # first steps of a new supernet, in which only the weights move
  keep_weights: false   # a later stage goes on from the last one's W, delta and A, and needs no warm-up
  architecture_lr: null # scale
  architecture_decay: 1.0e-3

hypergradient:
  weights: null         # another choice for differentiating through this level alone
  perturbation: null
  every: 1              # take the indirect part only every this many steps, and multiply it by as many
  radius: 0.01          # darts, sama: length of the finite difference's offset
  iterations: 3         # neumann, cg: Hessian products
  damping: 1.0          # neumann, cg: added to the Hessian's diagonal
  neumann_step: null    # null is the level's learning rate

kernel:
  bandwidths: [0.5, 1.0, 2.0]  # the kernel is averaged over them
  median: true          # they are multiples of the clean batch's median distance; false makes them fixed

perturbation:
  lr: null              # scale
  init_std: 1.0e-3
  max_size: null        # bound on each vector's norm, relative to the embeddings that it is added to
  noise_mean: 2.7689e-5 # method=gaussian; the paper's values
  noise_std: 0.0026
  invented_words: 0.0   # share of the upper levels' pairs that are shifted in words too, as in the recipe

select:                 # for select=halving
  size: 3               # the best proposals that are tried, beside the plain Transformer
  heads: 1              # each of this many of the search's best output heads gets one of those
  also: []              # further architectures to try, named as for `architecture`
  steps: null           # that the finalists train for; scale
  rounds: null          # null is as many as leave two proposals in the last
  judge_on: auto        # valid, shifted (that with invented words), ood_valid, or auto: ood_valid if no test, else valid
  judge_by: loss        # or reliance: how far the loss rises under another source; or chrf, on the pseudo split

recipe:                 # for retraining, and the search with search.use_recipe; recipe=robust sets these and more
  copying_start: false  # start with weights that pass source tokens through to the output
  invented_words: 0.0   # share of the pairs in which aligned words become one invented word on both sides
  slots: 0.0            # share of the pairs in which numbers, placeholders and the like become slots, as in translating

train:
  steps: null           # scale; raising it continues a finished run
  batch_tokens: null    # scale
  optimizer: adam       # or muon, which leaves the embeddings, norms and biases to Adam
  weight_decay: 0.0     # decoupled; muon decays only its own matrices
  lr: null              # as in search
  lr_warmup: null
  lr_decay: null
  label_smoothing: 0.1
  clip_norm: 1.0        # null for no clipping
  validate_every: null  # steps; scale
  patience: 10          # validations without a gain before stopping; null never stops early
  average: 5            # the most checkpoints averaged into the final model
  keep_start: 0.0       # with init_from: the starting weights' share in the final model, which guards against forgetting
  freeze_unseen: false  # with init_from: pieces that the new pairs lack keep their embeddings, which does too

back_translation:
  text: null            # a file of text in the target language, one sentence to a line; it is trained on too
  model: null           # a model from the target language to the source; null trains one first
  weight: 1.0           # of those pairs, as for a corpus of data.train

decode:                 # changing these rescores a finished run
  beam: 4
  length_penalty: 0.6
  repeat_penalty: 0.0   # nats taken off for each time that the translation has had a pair of tokens before
  real_text: false      # score as translate works: split into sentences, with spans protected. The paper does neither

compute:                # these may change while a run keeps its folder
  precision: auto       # fp32, bf16, or auto: bf16 where the hardware has it. A stored run keeps its own
  pass_tokens: null     # the most tokens in one pass on one device; a larger batch accumulates its gradient
  checkpointing: false  # recompute activations in the backward pass, to save memory
  tf32: false           # on a GPU, let fp32 products use TF32: the hypergradient's extra passes, MMD and decoding

hydra:                  # oodnas keeps its own run folders
  output_subdir: null
  run:
    dir: .
  sweep:                # only the launcher's own records go here
    dir: ${oodnas.cache:}/launches/${now:%Y%m%d-%H%M%S-%f}
  callbacks:
    summary:
      _target_: oodnas.cli.sweep.SweepSummary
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
