sm_sources += files('access.c', 'keys.c', 'partition.c', 'path.c', 'policy.c', 'tenant_table.c')
