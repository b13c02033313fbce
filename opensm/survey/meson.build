sm_sources += files('adaptive.c', 'devices.c', 'facts.c', 'inventory.c', 'survey.c')
