sm_sources += files('access.c', 'codec.c', 'partition.c', 'path.c', 'policy.c')
