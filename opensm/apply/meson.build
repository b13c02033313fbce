sm_sources += files('adaptive.c', 'adaptive_setup.c', 'adaptive_tables.c',
                    'attributes.c', 'disabled.c', 'inherited_trees.c', 'lft.c',
                    'links.c', 'mft.c', 'mft_plan.c', 'mft_state.c', 'pkeys.c', 'port_info.c',
                    'ports.c', 'reconciler.c', 'sm_address.c',
                    'congestion.c', 'virtualization.c', 'vports.c')
