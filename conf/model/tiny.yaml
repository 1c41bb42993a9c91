width: 128
ffn: 256
heads: 4
layers: 2
