/*
 * The M_Key and the SM_Key in SMInfo: what a request needs, and who is shown them. Adapters pass
 * SMInfo up unchecked, so the manager enforces the M_Key of its own port.
 */
#pragma once

#include "ha/internal.h"

enum admission { ADMIT, ADMIT_WITHOUT_SM_KEY, ADMIT_NOT };

/* The end port that a reply to this request would reach; NULL if the model does not tell. */
const struct port *request_origin(const struct ha *ha, const struct mad_message *request);
/* What the M_Key's protection level allows a request. `origin` may be NULL. */
enum admission secrets_admit(const struct ha *ha, const uint8_t *mad, const struct port *origin);
/* Notes that a manager knows the M_Key, if its request shows that. */
void secrets_note_request(struct ha *ha, const uint8_t *mad, const struct port *origin);

/* The keys to put in a MAD for a manager. `guid` is 0 if we do not know its port. */
uint64_t sm_key_for(const struct ha *ha, uint64_t guid);
uint64_t m_key_for(const struct peer *peer, uint64_t m_key);
bool is_not_allowed(const struct ha *ha, uint64_t guid);

/* Whether our own port has a private M_Key that we can derive, and so the others too. */
bool holds_private_m_key(const struct sm *sm);
/* Whether a manager could not write to the ports if it had the subnet. */
bool peer_lacks_secret(const struct peer *peer);
