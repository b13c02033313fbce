# The engine runs on any loop and transport; the host library has the real ones.
mad_engine = declare_dependency(
  link_with: static_library('mad_engine',
    files('engine/directed.c', 'engine/engine.c', 'engine/pacing.c', 'engine/receive.c',
          'engine/retransmit.c', 'engine/window.c'),
    dependencies: base),
  dependencies: base)

host_needs = [base, ibumad, libuv]
host_library = static_library('host',
  files('host/loop.c', 'host/port_choice.c', 'host/reader.c', 'host/umad_transport.c'),
  dependencies: host_needs)
host = declare_dependency(link_with: host_library, dependencies: host_needs)
