sm_sources += files('graph.c', 'lids.c', 'sl_layout.c', 'shun.c', 'virtual_lids.c')
