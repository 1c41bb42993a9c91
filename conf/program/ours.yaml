# @package _global_
# How the default search differs from the paper's, and why. config.yaml explains the keys.
data:
  clean:
    mined: true  # most public corpora of small languages are mined, and mostly noise
space:
  budget: 1.5  # proposals stay close to the plain Transformer's size. Using the lexicon takes a third of it
  settings: auto
method:
  distance: centred_mmd  # with plain MMD, most of delta is one offset that all tokens share
  draws: null
  judge_on: valid  # text that W or the lexicon has learned would flatter both
imitation:  # a real domain is hard because of its words. These add about as much loss as one does
  unknown_words: 0.75
  lexicon_share: 0.2
search:
  paths: 2  # a step costs a third of the whole mixture's, and A still has a gradient through both lower levels
  keep_weights: true  # a short search cannot afford to start three times
  use_recipe: true  # a head that copies is worth little without the recipe
  optimizer: muon  # the supernet trains as the final model will
  weight_decay: 0.1
  steps: auto
  warmup_steps: auto  # untrained candidates cannot be compared. These steps are cheap: they draw one candidate
  lr: auto
  lr_warmup: auto
  architecture_lr: auto
  architecture_decay: 0.0
hypergradient:
  every: auto  # the hypergradient costs more than the rest of a step
perturbation:
  lr: 0.5  # at a lower rate, delta learns to make the text easier than it was
  max_size: 1.0  # this gives about the MMD of a distant domain
select:
  size: auto
  steps: auto
  lr_warmup: auto  # the first cut must come after the warm-up
  pairs: 300  # judging on more would take as long as a short trial
