from oag.graph.lake.layout import Lake

respect_reservation = Lake.check_reservation
