"""Using a trained OAG-BERT: vectors, entities, neighbours and classifiers."""
