# Equations 11-13, by finite differences.
name: darts
