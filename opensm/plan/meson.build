sm_sources += files('graph.c', 'lids.c', 'offline.c', 'sl_layout.c', 'exclusion.c', 'virtual_lids.c')
