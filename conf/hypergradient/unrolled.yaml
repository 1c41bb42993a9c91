# Equations 11-13 exactly, by autograd.
name: unrolled
