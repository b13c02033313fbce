sm_sources += files('events.c', 'pass.c', 'policy_record.c', 'sm.c')
