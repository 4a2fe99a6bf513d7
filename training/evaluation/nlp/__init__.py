"""The NLP suite: tagging, parsing, and classifying relations, sentences and sequences of sentences."""
