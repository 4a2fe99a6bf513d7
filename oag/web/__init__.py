"""`oag serve`: the web application, in which people browse the graph, curate it and label it."""
