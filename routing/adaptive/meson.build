routing_sources += files('groups.c')
