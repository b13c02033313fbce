/*
 * Makes sure that others can find us: a poll of our own port must reach this process, and the
 * port must show IsSM. What a killed predecessor held may be released late, as when the first
 * request for it arrives, and that clears the bit after we have set it.
 *
 * The same reads tell a standby which M_Key its master has given the port.
 */
#include "core/m_keys.h"
#include "ha/internal.h"

enum { ATTEMPT_MS = 10, ATTEMPTS = 10 };

typedef void answered_fn(const struct smp_request *request, const struct smp_reply *reply);

/*
 * The first try has the key that the port is believed to hold, and the others each that it may
 * hold. False if there is none left.
 */
static bool ask(struct ha *ha, uint16_t attribute, unsigned try, answered_fn *done)
{
	static const struct smp_route here;
	const struct sm *sm = ha->sm;
	const struct port *self = sm->fabric->self;
	uint64_t key = self ? self->end->m_key : sm->config->m_key;

	if (try) {
		g_autoptr(GArray) keys = m_key_guesses(sm, self);

		if (try > keys->len)
			return false;
		key = g_array_index(keys, uint64_t, try - 1);
	}
	smp_submit(sm->mad, &(struct smp_request){ .queue = &ha->own_queue,
						   .route = &here,
						   .method = METHOD_GET,
						   .attribute = attribute,
						   .m_key = key,
						   .tag = try,
						   .timeout_ms = ATTEMPT_MS,
						   .attempts = ATTEMPTS,
						   .urgent = true,
						   .done = done,
						   .owner = ha });
	return true;
}

static void learn_m_key(struct sm *sm, const uint8_t *info)
{
	struct port *self = sm->fabric->self;

	m_key_learn(sm, self, info);
	wire_set(self->info, PI_M_KEY, wire_get(info, PI_M_KEY));
	wire_set(self->info, PI_M_KEY_PROTECTION, wire_get(info, PI_M_KEY_PROTECTION));
	self->end->m_key = wire_get(info, PI_M_KEY) ?: self->end->m_key;
}

static void port_read(const struct smp_request *request, const struct smp_reply *reply)
{
	struct ha *ha = request->owner;
	struct sm *sm = ha->sm;
	bool answered = reply->outcome == MAD_OK;
	bool locked_out = answered ? m_key_is_hidden(reply->data) : reply->outcome == MAD_SILENT;

	if (answered && !(wire_get(reply->data, PI_CAPABILITIES) & CAP_IS_SM))
		sm->transport->reclaim(sm->transport);
	if (sm->state == SM_MASTER || !sm->fabric->self)
		return;
	if (locked_out && ask(ha, ATTR_PORT_INFO, request->tag + 1, port_read))
		return;
	if (answered)
		learn_m_key(sm, reply->data);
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
