# Not the folders that pkg-config names, which lie outside any prefix but /usr.
unit_dir = 'lib/systemd/system'
sysusers_dir = 'lib/sysusers.d'

unit_values = {
  'BINDIR': (get_option('prefix') / get_option('bindir')).replace('%', '%%'),
  'SBINDIR': (get_option('prefix') / get_option('sbindir')).replace('%', '%%'),
}

foreach name : ['perfsnapd', 'perfsnap-push', 'perfsnap-snapshot']
  configure_file(
    input: name + '.service.in',
    output: name + '.service',
    configuration: unit_values,
    install_dir: unit_dir,
  )
endforeach

install_data('perfsnap-push.timer', 'perfsnap-snapshot.timer', install_dir: unit_dir)
install_data('perfsnap.sysusers', rename: 'perfsnap.conf', install_dir: sysusers_dir)
