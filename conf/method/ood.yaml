# The paper's three-level search.
name: ood
