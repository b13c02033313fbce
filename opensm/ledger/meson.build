sm_sources += files('batch.c', 'feed.c', 'ledger.c', 'update.c', 'waiters.c')
