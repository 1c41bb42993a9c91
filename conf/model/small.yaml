width: 256
ffn: 1024
heads: 4
layers: 4
