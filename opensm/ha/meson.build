sm_sources += files('access.c',
                    'follower.c', 'ha.c', 'handover.c', 'inherit.c', 'leader.c', 'own_port.c', 'peers.c',
                    'proof.c', 'receiver.c', 'responder.c', 'roster.c', 'secrets.c',
                    'sender.c', 'sminfo.c', 'standbys.c', 'tie.c', 'trust.c')
