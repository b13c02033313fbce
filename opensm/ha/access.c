/*
 * LEDGER_OWN_FILES: one record, of our files as they were when the policy in force last changed or
 * agreed with them. Key: a zero byte. Value: these fields.
 */
#include "ha/access.h"

#include <string.h>
#include <sys/stat.h>

#include "config/codec.h"
#include "core/policy_record.h"
#include "policy/access.h"

enum { FILES_WALL_MS = WIRE_BYTES(0, 8), FILES_DIGEST = 8 };
enum { FILES_SIZE = FILES_DIGEST + ACCESS_DIGEST_SIZE };

static const struct event_type access_kept = { "access_kept", SEVERITY_WARNING };

static const uint8_t *files_record(const struct sm *sm)
{
	size_t size;
	const uint8_t *record = ledger_get(sm->ledger, LEDGER_OWN_FILES, "", 1, &size);

	return record && size == FILES_SIZE ? record : NULL;
}

static bool all_files_predate(const GPtrArray *files, uint64_t wall_ms)
{
	struct stat status;

	for (guint i = 0; i < files->len; i++)
		if (stat(files->pdata[i], &status) ||
		    status.st_ctim.tv_sec * 1000ULL + status.st_ctim.tv_nsec / 1000000 >= wall_ms)
			return false;
	return files->len;
}

/* Writing a file again, or changing its other settings, does not count. */
static bool files_have_changed(const struct sm *sm, const uint8_t *record)
{
	uint8_t digest[ACCESS_DIGEST_SIZE];

	access_digest(sm->config->policy, digest);
	return memcmp(digest, record + FILES_DIGEST, sizeof(digest)) != 0 &&
	       !all_files_predate(sm->config->files, wire_get(record, FILES_WALL_MS));
}

static void record_files(struct sm *sm)
{
	uint8_t record[FILES_SIZE] = { 0 };

	wire_set(record, FILES_WALL_MS, loop_wall_ms(sm->loop));
	access_digest(sm->config->policy, record + FILES_DIGEST);
	ledger_put(sm->ledger, LEDGER_OWN_FILES, "", 1, record, sizeof(record));
}

void access_record_files(struct ha *ha)
{
	if (ha->policy.files_record_due || (ha->standby.master && !files_record(ha->sm)))
		record_files(ha->sm);
	ha->policy.files_record_due = false;
}

void access_note_config(struct ha *ha)
{
	if (ha->sm->state != SM_MASTER || ha->sm->policy != ha->sm->config->policy)
		return;
	ha->policy.files_record_due = true;
	ha->policy.tables_check_due = false;
}

void access_start(struct ha *ha)
{
	struct sm *sm = ha->sm;
	const struct policy *last = sm_recorded_policy(sm);
	const uint8_t *record = files_record(sm);

	if (last && !(record && files_have_changed(sm, record)) &&
	    access_widens(sm->policy, last)) {
		emit(sm->events, &access_kept, NULL,
		     "this manager's files give ports more access than was last in force, and are not known to be newer, so the last partitions, QoS and routing stay; bring the files up to date, or put them in force with 'ibsmctl reload'");
		sm_set_policy(sm, last);
	}
	policy_unref(last);
}

void access_take_over(struct ha *ha, bool complete)
{
	const uint8_t *record = files_record(ha->sm);

	ha->policy.tables_check_due =
		!complete &&
		(ha->replica.has_copy || (record && !files_have_changed(ha->sm, record)));
	ha->policy.differs = !policy_equal(ha->sm->policy, ha->sm->config->policy);
	ha->policy.files_record_due |= !ha->policy.differs;
}

/* A full table may lack a key for want of room, and a port that is not running lacks them all. */
static bool table_tells_access(const struct sm *sm, const struct port *port)
{
	return !port->node->sw && port != sm->fabric->self && port_reachable(port) &&
	       port_state(port) == PORT_ACTIVE && port_pkeys_known(port) &&
	       port->pkeys->count < wire_get(port->node->info, NI_PARTITION_CAP);
}

static bool is_open(const struct pkey_table *table)
{
	for (unsigned i = 0; i < table->count; i++)
		if (table->keys[i] & PKEY_BASE && table->keys[i] != (PKEY_FULL | PKEY_DEFAULT))
			return false;
	return true;
}

/* Of struct key_holder; NULL if the tables keep no ports apart, so that nothing can widen them. */
static GArray *list_holders(const struct sm *sm)
{
	g_autoptr(GArray) holders = g_array_new(false, false, sizeof(struct key_holder));
	bool open = true;

	for_each_node (node, sm->fabric)
		for_each_port (port, node) {
			if (!port->end)
				continue;

			struct key_holder holder = { sm_policy_port(sm, port_endpoint(port)) };

			if (table_tells_access(sm, port)) {
				holder.keys = port->pkeys->keys;
				holder.key_count = port->pkeys->count;
				open &= is_open(port->pkeys);
			}
			g_array_append_val(holders, holder);
		}
	return open ? NULL : g_steal_pointer(&holders);
}

void ha_on_pkeys_known(struct ha *ha)
{
	struct sm *sm = ha->sm;

	if (!ha->policy.tables_check_due)
		return;
	ha->policy.tables_check_due = false;

	g_autoptr(GArray) holders = list_holders(sm);
	const struct key_holder *first = NULL;
	const struct policy *policy = holders ? access_restrict(sm->policy, holders, &first) : NULL;

	if (!policy)
		return;

	const struct port *port = fabric_port(sm->fabric, first->port.guid);

	emit(sm->events, &access_kept, port,
	     "the last master gave some ports, such as %s, less access than this manager would, and they are given no more; bring the files up to date, or put them in force with 'ibsmctl reload'",
	     port_label(port).text);
	ha->policy.differs = true;
	sm_set_policy(sm, policy);
	policy_unref(policy);
}
