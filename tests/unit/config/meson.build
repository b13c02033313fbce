test('config', executable('config_test',
  'site.c', 'files_test.c', 'options_test.c', 'partitions_test.c', 'qos_test.c', 'reference_test.c',
  'pkeys_sim_test.c', 'qos_sim_test.c', 'keys_sim_test.c', 'congestion_test.c',
  c_args: '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
  dependencies: [suite, sim]), timeout: 120)
