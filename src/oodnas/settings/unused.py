HAND_MADE = ("transformer", "convolutional")
