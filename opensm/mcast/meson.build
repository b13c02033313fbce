sm_sources += files('groups.c', 'mgid.c', 'mlids.c', 'partitions.c', 'rejoin.c', 'restore.c', 'stored.c',
                    'review.c')
