log_sources = files('log.c')
port_keeper_sources = files('port_keeper.c')
ibsmd_sources = files('daemon.c', 'heartbeat.c', 'main.c', 'process.c', 'webhook.c')
ibsmd_sources += log_sources + port_keeper_sources
ibsmd_needs = [sm, api, console, host, systemd, curl.partial_dependency(compile_args: true)]
