# Your own corpus: set data.src, data.tgt and data.train.
name: files
