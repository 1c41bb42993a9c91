# Successive halving: the proposals train side by side, and each round drops the worse half.
name: halving
size: 8
