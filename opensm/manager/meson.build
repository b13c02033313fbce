sm_sources += files('manager.c', 'order.c')
