"""From printed affiliations to institutions."""
