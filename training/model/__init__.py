"""The OAG-BERT network, its vocabulary, and its files on disk."""
