sm_sources += files('discovery.c', 'probe.c', 'reach.c', 'read.c')
