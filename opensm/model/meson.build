sm_sources += files('fabric.c', 'link.c', 'tables.c')
