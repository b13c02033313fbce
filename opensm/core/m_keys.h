/*
 * Which M_Key a port should hold, which it may hold, and where each may be sent.
 *
 * A shared key is one of sm->m_keys: every host knows it. A private key is derived from one of
 * sm->m_key_secrets, and must reach no port but its own. docs/internals/keys.md has the reasoning.
 */
#pragma once

#include "core/sm.h"

/* All but the first are for an end port. */
bool m_key_is_private(const struct sm *sm, uint64_t key);
uint64_t m_key_wanted(const struct sm *sm, const struct port *port);
/* Of uint64_t, without 0: the keys that it may hold and may be shown, the likeliest first. */
GArray *m_key_guesses(const struct sm *sm, const struct port *port);
/* Puts a key into a request that already has its attribute, and ties it to the port's cable. */
void m_key_attach(const struct sm *sm, const struct port *port, uint64_t key,
		  struct smp_request *request);
/* Whether the key that the port is believed to hold may be sent to its LID just now. */
bool m_key_may_go_by_lid(const struct sm *sm, const struct port *port);

/* Whether a PortInfo was read with a wrong key. */
static inline bool m_key_is_hidden(const uint8_t *port_info)
{
	return !wire_get(port_info, PI_M_KEY) && wire_get(port_info, PI_M_KEY_PROTECTION);
}

/* Takes in what an end port's answer to a Get of PortInfo tells, before the model does. */
void m_key_learn(struct sm *sm, struct port *port, const uint8_t *port_info);
