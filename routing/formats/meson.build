routing_sources += files('ibnetdiscover.c', 'scanner.c', 'table_dump.c', 'tiers.c', 'topology.c',
                         'cable_list.c', 'port_lists.c', 'topology_text.c')
