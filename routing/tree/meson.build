routing_sources += files(
  'annexes.c',
  'dmodk.c',
  'fill.c',
  'levels.c',
  'odd_cables.c',
  'ranks.c',
  'share.c',
  'shift_conflicts.c',
  'spine_groups.c',
  'updown.c',
  'updown_repair.c',
)
