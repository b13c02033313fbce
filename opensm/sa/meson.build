sm_sources += files('alias.c', 'backlog.c', 'blocks.c', 'endpoints.c', 'index.c', 'inventory.c',
                    'join.c', 'match.c', 'mcmember.c', 'multipath.c', 'notice_log.c', 'path.c',
                    'query.c', 'registry.c', 'reply.c', 'report.c', 'sa.c', 'scheduler.c',
                    'service.c', 'subscription.c', 'trust_model.c',
                    'routers.c', 'vports.c')
