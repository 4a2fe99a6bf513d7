"""OAG-BERT: the model, its data and its DeepSpeed loop."""
