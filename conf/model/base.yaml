width: 512
ffn: 2048
heads: 8
layers: 6
