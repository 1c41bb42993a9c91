# The paper's appendix B. Do not change it, or its order: seeded draws and stored supernets depend on it.
name: paper
operations: [ffn, self_attention, identity, conv_1, conv_3, sep_conv_3, sep_conv_5, sep_conv_7, sep_conv_9, sep_conv_11,
  dyn_conv_3, dyn_conv_7, dyn_conv_11, dyn_conv_15, glu, cross_attention]
positions: [sinusoidal]
output_heads: [softmax]
offers: [nowhere]
