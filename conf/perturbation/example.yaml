# One vector for each training sentence, as in equation 4. The table stays in main memory, and must fit there.
name: example
