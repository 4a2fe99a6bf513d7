"""OAG-BERT: the model, its training data, pre-training, inference and evaluation."""
