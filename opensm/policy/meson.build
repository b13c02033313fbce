sm_sources += files('access.c', 'partition.c', 'path.c', 'policy.c')
