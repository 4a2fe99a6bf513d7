"""The NLP evaluation: tagging, parsing, and the classification of relations, texts and sequences of sentences."""
