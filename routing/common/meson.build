routing_sources += files(
  'balance.c',
  'cdg.c',
  'distances.c',
  'graph_diff.c',
  'network.c',
  'solution.c',
)
