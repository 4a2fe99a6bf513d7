"""`oag explain`: say why a snapshot joined or separated items, from its `evidence/` folder and without Spark."""
