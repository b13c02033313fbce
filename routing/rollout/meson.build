routing_sources += files('cuts.c', 'detour.c', 'order.c', 'rollout.c', 'stage.c', 'trees.c')
