sim_needs = [sm, shapes, ibmad]
sim = declare_dependency(
  link_with: static_library('sim',
    files('adaptive.c', 'product.c',
          'agent.c', 'clients.c', 'clock.c', 'counters.c', 'fabric.c', 'kernel.c', 'links.c',
          'loops.c', 'managers.c', 'network.c', 'nvidia.c', 'port_info.c', 'traps.c',
          'congestion.c', 'vports.c', 'whole.c'),
    dependencies: sim_needs),
  dependencies: sim_needs)

subdir('scenarios')
