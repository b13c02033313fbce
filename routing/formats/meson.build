routing_sources += files('ibnetdiscover.c', 'scanner.c', 'table_dump.c', 'tiers.c', 'topology.c',
                         'topology_text.c')
