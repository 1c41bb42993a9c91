# Successive halving: the proposals train side by side, and each round drops the half that does worst on shifted text.
name: halving
size: 8
