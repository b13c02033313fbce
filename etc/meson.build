# systemd searches PREFIX/lib/systemd/system for both /usr and /usr/local.
units = {
  'ibsmd.service': {'ON_PORT': '', 'PORT_OPTIONS': '', 'DEFAULTS': 'ibsmd', 'FOLDER': 'ibsmd'},
  'ibsmd@.service': {'ON_PORT': ' on port %i', 'PORT_OPTIONS': '--guid %i --state-dir %S/ibsmd/%i ', 'DEFAULTS': 'ibsmd-%i',
                     'FOLDER': 'ibsmd/%i'},
}
foreach name, words : units
  configure_file(input: 'ibsmd.service.in', output: name,
    configuration: words + {'SBINDIR': get_option('prefix') / get_option('sbindir')},
    install_dir: 'lib/systemd/system')
endforeach

# As an example only: in /etc/ibsmd, ibsmd.yaml would hide OpenSM's files.
doc_dir = get_option('datadir') / 'doc/ibsmd'
install_data('examples/fat-tree.topo', 'ibsmd.yaml', install_dir: doc_dir / 'examples')
install_subdir('../docs', strip_directory: true, install_dir: doc_dir)

install_subdir('slurm', install_dir: get_option('datadir') / 'ibsmd')
install_data('ibsmd-alerts.yml', 'ibsmd-dashboard.json', install_dir: doc_dir / 'examples')
install_data('completion/ibsmctl.bash', rename: 'ibsmctl',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion/_ibsmctl', install_dir: get_option('datadir') / 'zsh/vendor-completions')
