routing_sources += files(
  'assign_lanes.c',
  'break_cycles.c',
  'dor.c',
  'fixed_lanes.c',
  'grid.c',
  'lanes.c',
  'spanning_tree.c',
)
