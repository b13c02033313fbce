routing_sources += files(
  'adopt.c',
  'audit.c',
  'compute.c',
  'engines.c',
  'record.c',
  'repair.c',
)
