"""Use a trained OAG-BERT to embed papers, predict entities, find neighbours and train classifiers."""
