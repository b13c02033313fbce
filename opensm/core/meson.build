sm_sources += files('events.c', 'host_cables.c', 'm_keys.c', 'pass.c', 'policy_record.c', 'sm.c',
                    'event_json.c', 'vports.c')
