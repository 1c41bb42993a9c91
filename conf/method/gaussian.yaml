# Table 4's No-Stage-II: noise in place of a learned perturbation.
name: gaussian
shift: gaussian
