sm_sources += files('discovery.c', 'port_states.c', 'probe.c', 'reach.c', 'read.c')
