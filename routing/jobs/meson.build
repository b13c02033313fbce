routing_sources += files('forecast.c', 'job.c', 'placement.c', 'reroute.c', 'traffic.c')
