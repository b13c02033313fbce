routing_sources += files(
  'adopt.c',
  'compute.c',
  'engines.c',
  'record.c',
  'repair.c',
)
