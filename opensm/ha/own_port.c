/*
 * Makes sure that others can find us: a poll of our own port must reach this process, and the
 * port must show IsSM. What a killed predecessor held may be released late, as when the first
 * request for it arrives, and that clears the bit after we have set it.
 *
 * The same reads tell a standby which M_Key its master has given the port.
 */
#include "ha/internal.h"

enum { ATTEMPT_MS = 10, ATTEMPTS = 10 };

typedef void answered_fn(const struct smp_request *request, const struct smp_reply *reply);

/* The first try has the key that the port is believed to hold, and the others each of ours. */
static void ask(struct ha *ha, uint16_t attribute, unsigned try, answered_fn *done)
{
	static const struct smp_route here;
	const struct sm *sm = ha->sm;
	const struct port *self = sm->fabric->self;
	uint64_t believed = self ? self->end->m_key : sm->config->m_key;

	smp_submit(sm->mad,
		   &(struct smp_request){
			   .queue = &ha->own_queue,
			   .route = &here,
			   .method = METHOD_GET,
			   .attribute = attribute,
			   .m_key = try ? g_array_index(sm->m_keys, uint64_t, try - 1) : believed,
			   .tag = try,
			   .timeout_ms = ATTEMPT_MS,
			   .attempts = ATTEMPTS,
			   .urgent = true,
			   .done = done,
			   .owner = ha });
}

static void learn_m_key(struct port *self, const uint8_t *info)
{
	wire_set(self->info, PI_M_KEY, wire_get(info, PI_M_KEY));
	wire_set(self->info, PI_M_KEY_PROTECTION, wire_get(info, PI_M_KEY_PROTECTION));
	self->end->m_key = wire_get(info, PI_M_KEY) ?: self->end->m_key;
}

static void port_read(const struct smp_request *request, const struct smp_reply *reply)
{
	struct ha *ha = request->owner;
	struct sm *sm = ha->sm;
	bool answered = reply->outcome == MAD_OK;
	bool locked_out = answered ? !wire_get(reply->data, PI_M_KEY) &&
					     wire_get(reply->data, PI_M_KEY_PROTECTION) :
				     reply->outcome == MAD_SILENT;

	if (answered && !(wire_get(reply->data, PI_CAPABILITIES) & CAP_IS_SM))
		sm->transport->reclaim(sm->transport);
	if (sm->state == SM_MASTER || !sm->fabric->self)
		return;
	if (locked_out && request->tag < sm->m_keys->len)
		ask(ha, ATTR_PORT_INFO, request->tag + 1, port_read);
	else if (answered)
		learn_m_key(sm->fabric->self, reply->data);
}

static void polled(const struct smp_request *request, const struct smp_reply *reply)
{
	ask(request->owner, ATTR_PORT_INFO, 0, port_read);
}

void own_port_watch(struct ha *ha)
{
	if (smp_queue_idle(&ha->own_queue))
		ask(ha, ATTR_PORT_INFO, 0, port_read);
}

void own_port_check(struct ha *ha)
{
	ask(ha, ATTR_SM_INFO, 0, polled);
}
