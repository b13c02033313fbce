sm_sources += files('access.c', 'ha.c', 'handover.c', 'inherit.c', 'master.c', 'own_port.c',
                    'peers.c', 'poll.c', 'receiver.c', 'registered.c', 'relay.c', 'replica.c',
                    'responder.c', 'secrets.c', 'sender.c', 'sminfo.c', 'standby.c',
                    'standby_list.c', 'onlooker.c', 'tie.c', 'admission.c')
