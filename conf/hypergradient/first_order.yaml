# The direct gradient only.
name: first_order
