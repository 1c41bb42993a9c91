# Table 4's No-MMD: level II only lowers the loss.
name: no_mmd
distance: none
