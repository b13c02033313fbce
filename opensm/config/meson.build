sm_sources += files('builder.c', 'codec.c', 'command_line.c', 'lists.c', 'listeners.c', 'load.c',
  'opensm_conf.c', 'options.c', 'partitions_conf.c', 'print_policy.c', 'qos_conf.c', 'show.c',
  'congestion.c', 'prefix_routes.c', 'policy_syntax.c', 'text.c', 'types.c', 'units.c',
  'yaml_file.c', 'yaml_policy.c', 'yaml_tree.c')
