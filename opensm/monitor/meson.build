sm_sources += files('agents.c', 'archive.c', 'counters.c', 'history.c', 'lost_routes.c',
  'monitor.c', 'rate_history.c', 'replacements.c', 'shared_events.c')
