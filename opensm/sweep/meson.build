sm_sources += files('accepted.c', 'read_back.c', 'saved_tables.c', 'takeover.c',
                    'actions.c', 'adaptive.c',
                    'calm.c', 'claim.c', 'digests.c', 'keys.c', 'light_sweep.c', 'planning.c',
                    'report.c', 'sweeper.c', 'publish.c', 'sweep.c', 'traps.c',
                    'leftovers.c', 'preview.c', 'vendor_reads.c',
                    'planes.c', 'watch.c', 'watch_audit.c', 'vports.c')
