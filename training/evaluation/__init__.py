"""Repeat the experiments of the OAG-BERT paper, on a snapshot's holdout papers and on public NLP datasets."""
