# The three-level search.
name: ood
