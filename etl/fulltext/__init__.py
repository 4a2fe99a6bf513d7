"""Turn full texts in JATS, TEI and PDF into passages of sentences, for the first stage of pre-training."""
