routing_sources += files('graph.c', 'parallel.c', 'path.c')
