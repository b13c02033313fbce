sm_sources += files('endpoint.c', 'fabric.c', 'link.c', 'tables.c')
