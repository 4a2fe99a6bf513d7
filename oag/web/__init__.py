"""`oag serve`: the web application, in which people browse the graph, curate it and label it.

A request passes `security`, and reaches one of the `routes`. That calls `queries`, which read the snapshot's `index`
and return `models`. The route renders these with a template, or returns them as JSON. `site` holds the snapshot that is
being served, and replaces it when the lake has a new one.
"""
