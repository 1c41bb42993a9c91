# One vector for each training sentence, as in equation 4.
name: example
