sm_sources += files('backup.c', 'database.c', 'import.c', 'marker.c', 'restore.c', 'store.c')
