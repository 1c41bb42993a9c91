# 1 / sqrt(1 + d^2), where d is the Euclidean distance over the bandwidth.
name: imq
