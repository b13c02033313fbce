sm_sources += files('charges.c', 'groups.c', 'mgid.c', 'mlids.c', 'partitions.c', 'quota.c',
                    'rejoin.c', 'restore.c', 'review.c', 'stored.c')
