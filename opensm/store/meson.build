sm_sources += files('database.c', 'import.c', 'marker.c', 'store.c')
