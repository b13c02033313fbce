routing_sources += files('clear.c', 'order.c', 'rollout.c', 'trees.c')
