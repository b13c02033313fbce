routing_sources += files(
  'channel_order.c',
  'dor.c',
  'fixed_lanes.c',
  'grid.c',
  'lanes.c',
  'router.c',
  'search.c',
  'spanning_tree.c',
)
