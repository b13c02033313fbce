sm_sources += files('changes.c', 'files.c', 'pkey_sweep.c', 'records.c', 'revocations.c', 'tenants.c',
  'withhold.c')
