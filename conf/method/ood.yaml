# The paper's three-level search, and the default.
name: ood
