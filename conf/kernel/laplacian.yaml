# exp(-d), where d is the Euclidean distance over the bandwidth.
name: laplacian
