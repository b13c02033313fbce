sm_sources += files('graph.c', 'jobs.c', 'lids.c', 'offline.c', 'pkeys.c', 'port_info.c', 'qos.c',
                    'sl_layout.c', 'congestion.c', 'exclusion.c', 'vport_lids.c', 'vports.c')
