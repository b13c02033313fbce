/*
 * Tenants in the ledger. Their records are of the kind LEDGER_POLICY, of which 0.2.0 reads only the
 * one with a key of one byte. It stores and replicates the others, so they outlast its time as
 * master.
 *
 * A tenant. Key: the P_Key. Value: the TENANT_ fields, then the name.
 * A member. Key: the P_Key and the GUID. Value: the MEMBER_ fields.
 * Their revision. Key: the P_Key 0. Value: REVISION.
 */
#include <string.h>

#include "config/text.h"
#include "tenants/private.h"

enum { KEY_PKEY = WIRE_BYTES(0, 2), TENANT_KEY_SIZE = 2 };
enum { KEY_GUID = WIRE_BYTES(2, 8), MEMBER_KEY_SIZE = 10 };
enum {
	TENANT_IPOIB = WIRE_BITS(0, 0, 1),
	TENANT_INDEX0 = WIRE_BITS(0, 1, 1),
	TENANT_SL = WIRE_BITS(0, 4, 4),
	TENANT_MTU = WIRE_BYTES(1, 1),
	TENANT_RATE = WIRE_BYTES(2, 1),
};
enum { REVISION = WIRE_BYTES(0, 8), REVISION_SIZE = 8 };
enum { TENANT_NAME_AT = 3 };
enum {
	MEMBER_INDEX0 = WIRE_BITS(0, 0, 1),
	MEMBER_WITHHELD = WIRE_BITS(0, 1, 1),
	MEMBER_UNDELIVERED = WIRE_BITS(0, 2, 1),
	MEMBER_MEMBERSHIP = WIRE_BITS(0, 6, 2),
};

/* So that it can be written to any file and typed in any shell, and is not taken for a P_Key. */
bool tenant_name_is_sound(const char *name)
{
	size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-");

	return length && length <= NAME_LENGTH_MAX && !name[length] && *name != '-' &&
	       !parse_number(name, 0, UINT64_MAX, &(uint64_t){ 0 }, NULL);
}

void record_tenant(struct sm *sm, uint16_t pkey, const struct tenant_settings *settings)
{
	uint8_t key[TENANT_KEY_SIZE] = { 0 }, value[TENANT_NAME_AT + NAME_LENGTH_MAX + 1] = { 0 };

	wire_set(key, KEY_PKEY, pkey);
	if (!settings->name) {
		ledger_delete(sm->ledger, LEDGER_POLICY, key, sizeof(key));
		return;
	}
	wire_set(value, TENANT_IPOIB, settings->ipoib);
	wire_set(value, TENANT_INDEX0, settings->index0);
	wire_set(value, TENANT_SL, settings->sl);
	wire_set(value, TENANT_MTU, settings->mtu);
	wire_set(value, TENANT_RATE, settings->rate);
	g_strlcpy((char *)value + TENANT_NAME_AT, settings->name, NAME_LENGTH_MAX + 1);
	ledger_put(sm->ledger, LEDGER_POLICY, key, sizeof(key), value,
		   TENANT_NAME_AT + strlen(settings->name));
}

void record_member(struct sm *sm, const struct tenant_member *member)
{
	uint8_t key[MEMBER_KEY_SIZE] = { 0 }, value[1] = { 0 };

	wire_set(key, KEY_PKEY, member->pkey);
	wire_set(key, KEY_GUID, member->guid);
	wire_set(value, MEMBER_INDEX0, member->index0);
	wire_set(value, MEMBER_WITHHELD, member->withheld);
	wire_set(value, MEMBER_UNDELIVERED, member->undelivered);
	wire_set(value, MEMBER_MEMBERSHIP, member->membership);
	if (member->membership)
		ledger_put(sm->ledger, LEDGER_POLICY, key, sizeof(key), value, sizeof(value));
	else
		ledger_delete(sm->ledger, LEDGER_POLICY, key, sizeof(key));
}

void record_next_revision(struct sm *sm)
{
	uint8_t key[TENANT_KEY_SIZE] = { 0 }, value[REVISION_SIZE] = { 0 };

	wire_set(value, REVISION, sm->tenant_revision + 1);
	ledger_put(sm->ledger, LEDGER_POLICY, key, sizeof(key), value, sizeof(value));
}

/* A record that makes no sense counts as deleted, which closes the partition. */
static void follow_tenant(struct tenants *tenants, uint16_t pkey,
			  const struct ledger_record *record)
{
	struct tenant_settings settings = { 0 };
	g_autofree char *name = NULL;

	if (record->value && record->value_size > TENANT_NAME_AT) {
		name = g_strndup((const char *)record->value + TENANT_NAME_AT,
				 record->value_size - TENANT_NAME_AT);
		settings = (struct tenant_settings){
			.ipoib = wire_get(record->value, TENANT_IPOIB),
			.index0 = wire_get(record->value, TENANT_INDEX0),
			.sl = wire_get(record->value, TENANT_SL),
			.mtu = wire_get(record->value, TENANT_MTU),
			.rate = wire_get(record->value, TENANT_RATE),
		};
		if (tenant_name_is_sound(name) && settings.mtu && settings.mtu <= MTU_4096 &&
		    rate_code_mbps(settings.rate))
			settings.name = name;
	}
	tenant_table_define(tenants->table, pkey, &settings);
}

/*
 * A standby does not read each table that the master writes. Without a copy, its SA goes by the
 * rights, should it have to answer before its first sweep as master.
 */
static void forget_table(const struct sm *sm, struct endpoint *endpoint)
{
	struct port *port = endpoint->port;

	if (endpoint->kind != ENDPOINT_OWN)
		return;
	port_doubt_pkeys(port);
	if (port != sm->fabric->self)
		g_clear_pointer(&port->pkeys, g_free);
}

static void follow_member(struct tenants *tenants, uint16_t pkey,
			  const struct ledger_record *record)
{
	struct sm *sm = tenants->sm;
	struct tenant_member member = { wire_get(record->key, KEY_GUID), pkey };
	const struct tenant_member *old = tenant_member(tenants->table, pkey, member.guid);
	struct endpoint *endpoint = known_endpoint(sm, member.guid);

	if (record->value && record->value_size) {
		member.membership = wire_get(record->value, MEMBER_MEMBERSHIP);
		member.index0 = wire_get(record->value, MEMBER_INDEX0);
		member.withheld = wire_get(record->value, MEMBER_WITHHELD);
		member.undelivered = wire_get(record->value, MEMBER_UNDELIVERED);
	}
	if (old && old->membership == member.membership && old->index0 == member.index0 &&
	    old->withheld == member.withheld)
		endpoint = NULL; /* its table stays as it is */
	if (endpoint && old && !old->withheld &&
	    (member.withheld ||
	     membership_reach(member.membership) < membership_reach(old->membership)))
		revocation_add(tenants, member.guid, sm->state == SM_MASTER ? pkey : ANY_PKEY);
	if (endpoint && sm->state != SM_MASTER)
		forget_table(sm, endpoint);
	else if (endpoint)
		guid_set_add(tenants->touched, member.guid);
	if (member.guid)
		tenant_table_set_member(tenants->table, &member);
}

void tenants_on_record_changed(struct tenants *tenants, const struct ledger_record *record)
{
	if (record->kind != LEDGER_POLICY || record->key_size < TENANT_KEY_SIZE)
		return;

	unsigned pkey = wire_get(record->key, KEY_PKEY);

	if (!pkey)
		tenants->sm->tenant_revision =
			record->value && record->value_size == REVISION_SIZE ?
				wire_get(record->value, REVISION) :
				0;
	if (!pkey || pkey >= PKEY_DEFAULT)
		return;
	if (record->key_size == TENANT_KEY_SIZE)
		follow_tenant(tenants, pkey, record);
	else if (record->key_size == MEMBER_KEY_SIZE)
		follow_member(tenants, pkey, record);
}

static void load_record(void *tenants, const struct ledger_record *record)
{
	tenants_on_record_changed(tenants, record);
}

void records_load(struct tenants *tenants)
{
	ledger_each(tenants->sm->ledger, LEDGER_POLICY, load_record, tenants);
}
