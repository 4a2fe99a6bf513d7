"""Users' own lists of papers, in the formats that spreadsheets, databases and reference managers export."""
