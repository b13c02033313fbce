sm_sources += files('adaptive.c', 'devices.c', 'facts.c', 'survey.c')
