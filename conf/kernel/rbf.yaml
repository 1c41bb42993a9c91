# exp(-d^2 / 2), where d is the Euclidean distance over the bandwidth.
name: rbf
