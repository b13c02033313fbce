routing_sources += files('forecast.c', 'placement.c', 'reroute.c', 'traffic.c')
