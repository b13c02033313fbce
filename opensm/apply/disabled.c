#include "apply/disabled.h"

#include "apply/port_info.h"
#include "apply/ports.h"
#include "plan/exclusion.h"

static const struct event_type kept_event = { "port_kept_disabled", SEVERITY_INFO, RATE_LIMITED };
static const struct event_type failed_event = { "port_action_failed", SEVERITY_ERROR,
						RATE_LIMITED };

bool link_stays_down(const struct sm *sm, const struct port *port)
{
	return (disable_is_set(sm, port) || disable_is_set(sm, port->peer)) &&
	       port != sm->fabric->self && port->peer != sm->fabric->self;
}

/* Silence is no failure: the answer may have had to cross the link that it took down. */
static void disabled(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	if (reply->outcome == MAD_REFUSED)
		emit(pass->sm->events, &failed_event, port,
		     "%s is to stay disabled, but its switch refused; its link is not brought up",
		     port_label(port).text);
	else if (reply->outcome != MAD_OK || wire_get(reply->data, PI_PHYS_STATE) == PHYS_DISABLED)
		port_doubt(pass, port);
}

void ports_keep_disabled(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		if (!disable_is_set(pass->sm, port) || !link_stays_down(pass->sm, port) ||
		    !port_is_writable(port) || wire_get(port->info, PI_PHYS_STATE) == PHYS_DISABLED)
			continue;
		emit(pass->sm->events, &kept_event, port,
		     "disabling %s again; `ibsmctl port enable` lifts the order",
		     link_label(port).text);
		port_set_physical(pass, port, PHYS_DISABLED, disabled);
	}
}
