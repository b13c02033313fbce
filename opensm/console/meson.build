page_parts = custom_target('page_parts',
  input: ['page/page.html', 'page/page.css', 'page/fabric.js', 'page/layout.js', 'page/drawing.js',
          'page/panels.js', 'page/live.js', 'page/page.js'],
  output: 'page_parts.c',
  command: [embed, '@OUTPUT@', '@INPUT@'])

# What the daemon and ibsmctl must do alike.
console_common = declare_dependency(
  link_with: static_library('console_common',
    'common/fields.c', 'common/host_list.c', 'common/naming.c', 'common/row.c', 'common/loads.c',
    'common/name_list.c', 'common/topology_rows.c', 'common/words.c',
    'page/frame.c', page_parts,
    dependencies: sm),
  dependencies: sm)

event_types = custom_target('event_types', output: 'event_types.c', depfile: 'event_types.d',
  command: [find_program('list_event_types.py'), meson.project_source_root() / 'opensm', '@OUTPUT@',
            '@DEPFILE@'])

# The commands need only a manager, so they run on the modelled fabric too; the doors need libuv.
commands = declare_dependency(
  link_with: static_library('commands',
    'audit.c', 'devices.c', 'survey.c',
    'actions.c', 'call.c', 'commands.c', 'counters.c', 'scheduler.c', 'doctor.c', 'doctor_counters.c',
    'doctor_links.c', 'doctor_managers.c', 'doctor_nodes.c', 'doctor_tenants.c', 'events.c',
    'health.c', 'inventory.c', 'jobs.c', 'keys.c', 'lookup.c', 'metrics.c', 'partitions.c',
    'partition_change.c', 'partition_check.c', 'partition_export.c',
    'backup.c', 'forget.c', 'records.c', 'routes.c', 'settings.c',
    'status.c', 'load_cache.c', 'offload.c', 'reroute.c', 'topology.c', 'losses.c',
    'doctor_job.c', 'doctor_traffic.c', 'scope.c', 'top.c', 'changes.c', event_types, 'vports.c',
    dependencies: console_common),
  dependencies: console_common)

# libmicrohttpd is not linked; see mhd.h.
console_needs = [commands, libuv, microhttpd.partial_dependency(compile_args: true)]
console = declare_dependency(
  link_with: static_library('console', 'client.c', 'console.c', 'http.c', 'listener.c',
    'metrics_port.c', 'mhd.c',
    dependencies: console_needs),
  dependencies: console_needs)
