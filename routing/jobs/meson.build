routing_sources += files('cable_use.c', 'forecast.c', 'job.c', 'placement.c', 'reroute.c', 'traffic.c')
