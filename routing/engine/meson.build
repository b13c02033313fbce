routing_sources += files(
  'adopt.c',
  'audit.c',
  'compute.c',
  'engines.c',
  'growth.c',
  'record.c',
  'repair.c',
  'replacement.c',
  'review.c',
)
