sm_sources += files('groups.c', 'mgid.c', 'mlids.c', 'partitions.c', 'restore.c', 'stored.c',
                    'review.c')
