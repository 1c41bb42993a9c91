# Table 10's No-NAS: no search; level III steps the plain Transformer's weights on the perturbed text.
name: no_nas
strategy: transformer
trains_on_shift: true
