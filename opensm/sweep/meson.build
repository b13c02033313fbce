sm_sources += files('actions.c', 'claim.c', 'digests.c', 'keys.c', 'patrol.c', 'planning.c',
                    'report.c', 'round.c', 'service.c', 'sweep.c', 'traps.c',
                    'leftovers.c', 'vendor_reads.c')
