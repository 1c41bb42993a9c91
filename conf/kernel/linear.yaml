# The dot product. It has no upper limit, so use it with perturbation.max_size.
name: linear
