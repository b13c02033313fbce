routing_sources += files('detour.c', 'order.c', 'rollout.c', 'stage.c', 'trees.c')
