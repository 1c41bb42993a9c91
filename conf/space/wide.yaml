# The paper's operations and gated ones, chosen for each layer, a choice of output head, and the lexicon's decisions.
# gated_ffn is a SwiGLU with as many parameters as ffn.
# gated_conv_K is a depthwise convolution whose output at each position is gated by the input there.
name: wide
per_layer: true
even_start: true
operations: [ffn, self_attention, identity, conv_1, conv_3, sep_conv_3, sep_conv_5, sep_conv_7, sep_conv_9, sep_conv_11,
  dyn_conv_3, dyn_conv_7, dyn_conv_11, dyn_conv_15, glu, cross_attention, gated_ffn, gated_conv_3, gated_conv_5,
  gated_conv_7]
positions: [sinusoidal]  # rotary scored lower in random draws; space.include=[rotary] adds it
output_heads: [softmax, pointer, lexical, lexical_pointer, following]  # following points into the lexicon's offers
offers: [nowhere, into_encoder, into_both]  # where else the offers enter
