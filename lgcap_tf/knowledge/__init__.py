"""What the classifier is told about its classes: their parts, from WordNet, and word vectors."""
