sm_sources += files('cache.c', 'endpoint.c', 'fabric.c', 'link.c', 'tables.c',
                    'vport.c')
