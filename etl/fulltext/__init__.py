"""Full texts in JATS, TEI and PDF, as passages of sentences for the first stage of pre-training."""
