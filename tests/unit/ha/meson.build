test('ha', executable('ha_test',
  'cluster.c', 'election_test.c', 'format_test.c', 'ledger_test.c', 'main.c', 'protocol_test.c',
  'outage_test.c', 'read_back_test.c', 'copy_test.c',
  'random_test.c', 'sm_address_test.c', 'store_test.c', 'stranger_test.c', 'takeover_test.c',
  'access_test.c', 'policy_record_test.c', 'secrets_test.c', 'spells.c', 'tenants_test.c',
  c_args: '-DFIXTURES="@0@"'.format(meson.current_source_dir()),
  dependencies: [suite, sim]),
  env: {'TMPDIR': '/dev/shm'}, # on a disk, the stores' syncs would take most of the time
  timeout: 300)
