# Every key, with the paper's value. The default run changes some of them: see program/ours.yaml and recipe/robust.yaml.
# In the defaults list, later entries win, and the command line wins over all of them.
# A null marked "from the scale" is filled in by scale/*.yaml. docs/configuration.md gives the rules for auto.
# W is the model's weights, delta the perturbation and A the architecture: levels I, II and III in docs/method.md.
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

seed: 0                 # of the weights, the batch order and dropout; the data splits do not depend on it
plugins: []             # Python files or modules to import, which register your own parts
out: null               # the run folder; null names one under runs/ from the settings
device: auto            # auto, cpu, cuda or cuda:N
until: null             # stop after data, search (which includes halving) or train; resume without it to continue
architecture: null      # train this one and skip the search: a JSON file, a run folder, or one of recommended,
                        # transformer, convolutional, paper_darts and paper_pdarts
init_from: null         # a model to fine-tune: one of ours, a transformers folder or a hub id
search_data: null       # search on this data preset, then retrain on `data`
lambda_mmd: 1.5         # weight of the distance from the clean text, in level II's objective
effort: 1.0             # multiplies the steps of the search and of halving, where those are auto
unroll_steps: 1         # steps of W for each step of delta and A; at most 1,000
batching: auto          # ragged, or bucketed: pads to a few lengths, so that matrix libraries can reuse their plans.
                        # auto is bucketed on a GPU or in bf16
checkpoint_every: null  # in steps; from the scale
checkpoint_minutes: 15  # also save at least this often
log_every: null         # in steps; from the scale
tensorboard: false      # also write the metrics to tensorboard/ in the run folder; needs the tensorboard extra

data:
  src: null             # language codes
  tgt: null
  train: null           # a corpus, or a list of them; data/files.yaml lists the keys of a corpus
  valid: null           # null splits it from the training corpus
  test: null            # the in-domain test; null splits it from the training corpus
  tests: {}             # out-of-domain tests: +data.tests.NAME=CORPUS
  ood_valid: null       # an out-of-domain corpus, or a test's name, for method=real_ood and select=halving
  held_out: 1000        # pairs to split off for each of valid and test, up to 5% of the corpus. With 0, both are trained on
  held_out_from: first  # split only the first corpus of train, or all of them
  pseudo_ood: false     # keep the pseudo out-of-domain split out of the final training too, and score the model on it
  max_pairs: null       # train on only this many: the best-scored, or else a seeded subset. All are still read
  subset_seed: 0
  encoding: null        # of every local file without a byte order mark; null is UTF-8
  check_hashes: true    # false accepts a download whose hash is not the known one
  check_languages: true # false accepts text that looks swapped, or back_translation.text in another language
  vocab_size: null      # the most subwords, up to 1,000,000; from the scale
  vocabulary: null      # use this model's or run's vocabulary instead of learning one
  dictionary: null      # a bilingual word list, given as a corpus is. Its entries join the model's lexicon
  domain_text: null     # a file of untranslated source-language text from where the model will be used
  max_tokens: 256       # longer training pairs are dropped; longer input is translated in parts
  moses: false          # Moses-tokenise before the subwords, as the paper does; it damages some text
  clean:                # applies to the training corpus only
    max_ratio: 3.0      # drop pairs whose length ratio is this many times off the usual one; null keeps all
    duplicates: true    # drop repeated pairs
    copies: true        # drop pairs whose sides are the same
    overlap: true       # drop pairs whose source is also in a validation or test set
    near_copies: true   # overlap ignores differences in case, punctuation, spacing and Unicode form
    references: true    # overlap also drops pairs whose target is a validation or test reference
    mined: false        # drop repeated sides, the wrong language, fragments and pairs that are no translation

model:
  width: null           # from the scale, or from model=, as are the next three; at most 16,384
  ffn: null             # at most 65,536
  heads: null
  layers: null          # on each side; at most 256
  dropout: 0.1
  norm: before          # before or after the residual

space:                  # each space lists its operations, positions, output_heads and offers
  per_layer: false      # each layer chooses its own operations, and the supernet has model.layers layers in every stage
  include: []           # registered operations, position schemes or output heads to add
  exclude: []           # candidates to leave out
  even_start: false     # start every searched operation with an output as large as an FFN's, so that none is favoured
                        # for its scale; this applies to retraining too
  budget: null          # the most parameters, as a multiple of the plain Transformer's, without embeddings. If the
                        # best architecture is over it, a size penalty is raised until the best one fits
  budget_on: parameters # or decoding, which counts only the parameters that each output token passes through
  settings: []          # sizes and rates that halving varies among the proposals. auto is model.dropout, train.lr and
                        # recipe.invented_words, and from 400 select.steps also data.vocab_size, model.width and
                        # model.layers. It leaves out those that you set

method:                 # each method changes some of these
  strategy: differentiable  # what proposes architectures; or random, transformer or convolutional
  draws: 1              # how many architectures the random strategy proposes; null is select.size
  shift: learned        # the perturbation of the source: learned (by level II), gaussian or none
  distance: mmd         # what level II maximises: mmd, centred_mmd (which ignores a common offset), l2 or none
  raises_loss: false    # level II maximises the translation loss; in the paper it minimises it
  judge_on: train       # the text of levels II and III: train, half (which W does not see), valid, ood_valid or pseudo_ood
  program: null         # a plugin's program, in place of the two or three levels that `shift` implies
  trains_on_shift: false  # the final training has three levels too, and level III updates W

search:
  steps: null           # of all stages together; from the scale
  batch_tokens: null    # the most tokens on either side of a batch, with padding; from the scale
  optimizer: adam       # of W; as in train
  weight_decay: 0.0
  lr: null              # W's peak learning rate; if the scale leaves it null, (width * lr_warmup) ** -0.5
  lr_warmup: null       # in steps; from the scale
  lr_decay: null        # inverse_sqrt, linear or none; from the scale
  label_smoothing: 0.1
  clip_norm: null       # as in train; the paper's search does not clip
  use_recipe: false     # train the supernet under the recipe too
  paths: null           # how many candidates of each decision a step draws and mixes; null mixes them all
  warmup_steps: 0       # first steps of a new supernet, in which only W is updated
  keep_weights: false   # each stage continues from the previous stage's W, delta and A, without a new warm-up
  architecture_lr: null # from the scale
  architecture_decay: 1.0e-3  # weight decay of A

hypergradient:
  weights: null         # use another hypergradient for level I alone
  perturbation: null    # the same for level II
  every: 1              # compute the hypergradient only every N steps, and multiply it by N
  radius: 0.01          # darts, sama: length of the finite difference's offset
  iterations: 3         # neumann, cg: Hessian-vector products; at most 1,000
  damping: 1.0          # neumann, cg: added to the Hessian's diagonal
  neumann_step: null    # neumann: the series' step size; null is the level's learning rate

kernel:
  bandwidths: [0.5, 1.0, 2.0]  # the kernel is averaged over them
  median: true          # bandwidths are multiples of the clean batch's median distance; false makes them absolute

perturbation:
  lr: null              # from the scale
  init_std: 1.0e-3
  max_size: null        # the largest norm of each vector, relative to the embeddings. It is applied after each step,
                        # so hypergradients do not see it
  noise_mean: 2.7689e-5 # method=gaussian; the paper's values
  noise_std: 0.0026
  invented_words: 0.0   # share of the pairs of levels II and III that get invented words, as in the recipe

imitation:              # makes the text of level II and of halving as hard as another domain
  unknown_words: 0.0    # share of the source's words, apart from the commonest, that rare or unknown ones replace
  lexicon_share: 1.0    # held-out text's offers come from a lexicon of only this share of the corpus, in tenths

select:                 # for select=halving
  size: 3               # how many proposals to try, beside the plain Transformer; at most 1,000
  heads: 1              # try the best architecture with each of this many of the search's best output heads
  also: []              # further architectures, named as for `architecture`, which take part in every round
  steps: null           # training steps of the finalists; from the scale
  lr_warmup: null       # in steps; null is train.lr_warmup
  rounds: null          # null takes as many as leave two proposals in the last round
  pairs: 1000           # the most pairs that candidates are judged on, and that a search's shift is measured on
  judge_on: auto        # valid, shifted (valid with invented words) or ood_valid. auto uses data.ood_valid if it is given
                        # and is not also a test, and otherwise valid under `imitation`. With ood_valid, a test of the
                        # same text is not scored
  judge_by: loss        # or reliance: how far the loss rises with another sentence's source; or chrf, on the pseudo
                        # out-of-domain split

recipe:                 # applies to training, and to the search with search.use_recipe; see recipe/robust.yaml
  copying_start: false  # start with weights that pass source tokens through to the output
  invented_words: 0.0   # share of the pairs in which aligned words become one invented word on both sides
  slots: 0.0            # share of the pairs in which numbers and placeholders become single tokens, as in translating
  pool_size: 131072     # pairs that are rewritten and sorted into batches at a time

train:
  steps: null           # from the scale; raising it continues a finished run
  batch_tokens: null    # as in search
  optimizer: adam       # or muon, which leaves the embeddings, norms and biases to Adam
  weight_decay: 0.0     # decoupled; with muon, only Muon's matrices decay
  lr: null              # as in search, as are the next two
  lr_warmup: null
  lr_decay: null
  label_smoothing: 0.1
  clip_norm: 1.0        # null for no clipping
  validate_every: null  # in steps; from the scale
  patience: 10          # validations without a gain before stopping; null never stops early
  average: 5            # the most checkpoints averaged into the final model
  keep_start: 0.0       # with init_from: the starting weights' share in the final average, which limits forgetting
  freeze_unseen: false  # with init_from: freeze the embeddings of subwords that the new pairs lack (all, in a pretrained model)

back_translation:
  text: null            # a file of target-language sentences, one to a line, to translate back and train on
  model: null           # a model from the target language to the source; null trains one first
  weight: 1.0           # how often those pairs are sampled, relative to the others

distillation:
  teacher: null         # a model that translates the text: one of ours, a transformers folder or a hub id
  text: null            # a file of source-language text from any domain, with a sentence or a paragraph on each line
  weight: 1.0           # how often those pairs are sampled, relative to the others

decode:                 # changing these rescores a finished run
  beam: 4               # at most 256. A translation has at most twice the source's tokens, plus ten
  length_penalty: 0.6   # finished scores are divided by ((5 + length) / 6) ** this; at most 10
  repeat_penalty: 0.0   # nats subtracted each time a translation repeats a pair of tokens, beyond the source's repeats
  real_text: false      # split sentences and protect spans when scoring, as oodnas translate does; the paper does not

compute:                # you may change these when you resume a run
  precision: auto       # fp32, bf16 or auto. Weights, MMD, the hypergradient's extra passes and decoding stay in fp32.
                        # auto is bf16 on a GPU that has it, and from width 128 on a CPU with AVX-512 BF16 or AMX
  pass_tokens: null     # the most tokens in one pass on one device; a larger batch accumulates its gradient
  checkpointing: false  # recompute activations in the backward pass, to save memory
  tf32: false           # let a GPU's fp32 products use TF32. Off, since finite differences and MMD need the precision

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
      Search for an architecture, retrain it and score it. Repeat the command to resume.

        oodnas run data=toy
        oodnas run data=files data.src=en data.tgt=de data.train=corpus/train +data.tests.chat=corpus/chat

      Add -m to sweep over values such as seed=0,1,2, and --config-dir FOLDER for presets of your own.

      Groups (GROUP=OPTION):

      $APP_CONFIG_GROUPS
      Settings (KEY=VALUE). Most nulls depend on the scale; add scale=quick to see their values:

      $CONFIG
