test('core', executable('core_test', 'actions.c', 'core_test.c', 'discovery.c', 'keys.c', 'lids.c',
  'congestion.c',
  'lanes.c', 'leftovers.c', 'misfits.c', 'sl_layout.c', 'refusals.c', 'tables.c', 'timeouts.c',
  'key_watch.c', 'port_key_cables.c', 'port_keys.c', 'port_states.c',
  dependencies: [suite, sim]))
