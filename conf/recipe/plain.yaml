# Train on the text as it is.
name: plain
