# Seeded random architectures from the search space: the control that every search must beat.
name: random
strategy: random
