routing_sources += files('order.c', 'rollout.c', 'stage.c', 'trees.c')
