sm_sources += files('lft.c', 'links.c', 'mft.c', 'mft_plan.c', 'mft_state.c', 'nudge.c', 'pkeys.c',
                    'port_info.c', 'ports.c', 'qos.c')
