# Table 10's No-NAS: no search and no hypergradient. Level III trains the plain Transformer on the perturbed text.
name: no_nas
strategy: transformer
trains_on_shift: true
