width: 1024
ffn: 4096
heads: 16
layers: 6
