"""Our own text classifier: a linear model on words, word pairs and a few measures of style."""
