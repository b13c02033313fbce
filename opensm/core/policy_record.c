/*
 * A small policy is one record. Of a large one, the partitions and the table dump have records of
 * their own, so that a change costs what it touches. See docs/internals/policy.md.
 *
 * LEDGER_POLICY. Key: a zero byte. Value: policy_encode(), without what is recorded apart.
 * LEDGER_POLICY_INDEX, if anything is. Key: a zero byte. Value: struct policy_index.
 * LEDGER_PARTITION. Key: the P_Key. Value: partition_encode().
 * LEDGER_TABLE_DUMP. Key: a zero byte. Value: the text.
 */
#include "core/policy_record.h"

#include <string.h>
#include <xxhash.h>

#include "config/codec.h"
#include "policy/rules.h"

/* What is no larger stays in LEDGER_POLICY. It takes about 100 MADs to send. */
enum { SMALL_BYTES = 16 << 10 };
/* Of a larger dump only the digest is recorded, since a standby takes 256 MiB in all. */
enum { RECORDED_DUMP_MAX = 64 << 20 };

struct policy_index {
	/* Of LEDGER_POLICY. Once 0.2.0 has written another, the index and its parts are stale. */
	XXH128_canonical_t policy_digest;
	XXH128_canonical_t dump_digest; /* zero unless the dump is recorded apart */
	uint8_t pkeys[][2];		/* of the partitions that are, in their order */
};

static XXH128_canonical_t digest_of(GBytes *bytes)
{
	XXH128_canonical_t digest = { 0 };

	if (bytes)
		XXH128_canonicalFromHash(&digest, XXH3_128bits(g_bytes_get_data(bytes, NULL),
							       g_bytes_get_size(bytes)));
	return digest;
}

static bool has_digest(GBytes *bytes, const XXH128_canonical_t *digest)
{
	return bytes && !memcmp(digest_of(bytes).digest, digest, sizeof(*digest));
}

static bool partitions_are_small(const struct policy *policy)
{
	enum { PARTITION_BYTES = 32, MEMBER_BYTES = 10, GROUP_BYTES = 32 };
	size_t size = (size_t)policy->groups->len * GROUP_BYTES;

	for_each_pointer (const struct partition, partition, policy->partitions)
		size += PARTITION_BYTES + (size_t)partition->members->len * MEMBER_BYTES;
	return size <= SMALL_BYTES;
}

/* 0.2.0 reads only LEDGER_POLICY, so that must not close a fabric that is open. */
static bool leaves_partitions_out(const struct sm *sm)
{
	return !sm->policy_whole && policy_isolates(sm->policy) &&
	       !partitions_are_small(sm->policy);
}

/* 0.2.0 knows neither virtual ports nor ranges, and would discard a policy that has them. */
static bool is_unknown_to_0_2_0(const struct partition_member *member)
{
	return member->selector > SELECT_SELF;
}

static bool has_members_unknown_to_0_2_0(const struct policy *policy)
{
	for (guint i = 0; i < policy->partitions->len; i++) {
		const GArray *members = ((struct partition *)policy->partitions->pdata[i])->members;

		for (guint j = 0; j < members->len; j++)
			if (is_unknown_to_0_2_0(
				    &g_array_index(members, struct partition_member, j)))
				return true;
	}
	return false;
}

/* A limited range may be an exception to the entries before it, so those become limited. */
static void add_partition_for_0_2_0(struct policy *policy, const struct partition *stated)
{
	struct partition *copy = policy_add_partition(policy, stated->name, stated->pkey);
	const struct partition_member *members = (struct partition_member *)stated->members->data;
	guint limited_before = 0;

	copy->sl = stated->sl;
	copy->goes_first = stated->goes_first;
	g_array_append_vals(copy->groups, stated->groups->data, stated->groups->len);
	for (guint i = 0; i < stated->members->len; i++)
		if (members[i].selector == SELECT_RANGE && members[i].membership == MEMBER_LIMITED)
			limited_before = i;
	for (guint i = 0; i < stated->members->len; i++)
		if (!is_unknown_to_0_2_0(&members[i]))
			partition_add_member(copy, members[i].selector, members[i].guid,
					     i < limited_before ? MEMBER_LIMITED :
								  members[i].membership);
}

/* Appends their P_Keys to the index. */
static void record_partitions(struct sm *sm, GByteArray *index)
{
	for_each_pointer (const struct partition, partition, sm->policy->partitions) {
		g_autoptr(GBytes) bytes = partition_encode(partition);
		uint8_t key[] = { partition->pkey >> 8, partition->pkey & 0xff };

		ledger_put_bytes(sm->ledger, LEDGER_PARTITION, key, sizeof(key), bytes);
		g_byte_array_append(index, key, sizeof(key));
	}
}

static void delete_if_gone(void *arg, const struct ledger_record *record)
{
	struct sm *sm = arg;

	if (record->key_size != 2 ||
	    !policy_partition(sm->policy, wire_get(record->key, WIRE_BYTES(0, 2))))
		ledger_delete(sm->ledger, LEDGER_PARTITION, record->key, record->key_size);
}

/*
 * Partitions that are recorded apart leave stand-ins that give no more access: as much as 0.2.0 can
 * read of them, or if they are left out, one in which hosts reach only the manager.
 */
static GBytes *encode_rest(const struct sm *sm, bool partitions_apart, bool dump_apart)
{
	struct policy rest = *sm->policy, *stand_ins = policy_new();

	if (partitions_apart && !leaves_partitions_out(sm))
		for (guint i = 0; i < rest.partitions->len; i++)
			add_partition_for_0_2_0(stand_ins, rest.partitions->pdata[i]);
	stand_ins->allow_both_pkeys = rest.allow_both_pkeys;
	policy_finalise(stand_ins);
	if (partitions_apart)
		rest.partitions = stand_ins->partitions;
	if (dump_apart)
		rest.routing.table_dump = NULL;

	GBytes *bytes = policy_encode(&rest);

	policy_unref(stand_ins);
	return bytes;
}

void sm_record_policy(struct sm *sm)
{
	GBytes *dump = sm->policy->routing.table_dump;
	size_t dump_size = dump ? g_bytes_get_size(dump) : 0;
	bool dump_apart = dump_size > (sm->policy_whole ? RECORDED_DUMP_MAX : SMALL_BYTES);
	bool partitions_apart =
		leaves_partitions_out(sm) || has_members_unknown_to_0_2_0(sm->policy);
	g_autoptr(GBytes) rest = encode_rest(sm, partitions_apart, dump_apart);
	struct policy_index head = { digest_of(rest), digest_of(dump_apart ? dump : NULL) };
	GByteArray *index = g_byte_array_append(g_byte_array_new(), (void *)&head, sizeof(head));

	/* Parts are written before the index names them, and deleted after it has stopped to. */
	if (partitions_apart)
		record_partitions(sm, index);

	g_autoptr(GBytes) index_bytes = g_byte_array_free_to_bytes(index);

	ledger_put_bytes(sm->ledger, LEDGER_TABLE_DUMP, "", 1,
			 dump_apart && dump_size <= RECORDED_DUMP_MAX ? dump : NULL);
	ledger_put_bytes(sm->ledger, LEDGER_POLICY, "", 1, rest);
	ledger_put_bytes(sm->ledger, LEDGER_POLICY_INDEX, "", 1,
			 partitions_apart || dump_apart ? index_bytes : NULL);
	if (partitions_apart)
		ledger_each(sm->ledger, LEDGER_PARTITION, delete_if_gone, sm);
	else
		ledger_clear(sm->ledger, LEDGER_PARTITION);
}

void sm_record_policy_whole(struct sm *sm, bool whole)
{
	if (sm->policy_whole == whole)
		return;
	sm->policy_whole = whole;
	sm_record_policy(sm);
}

/* A partition whose record is lost has no members. */
static void read_partitions(const struct sm *sm, struct policy *policy, const uint8_t (*pkeys)[2],
			    size_t count)
{
	if (count)
		g_ptr_array_set_size(policy->partitions, 0);
	for (size_t i = 0; i < count; i++) {
		g_autoptr(GBytes) bytes = ledger_copy(sm->ledger, LEDGER_PARTITION, pkeys[i], 2);

		if (bytes)
			policy_decode_partition(policy, bytes);
	}
}

/* Our own file serves if it is the same. Without a dump, the file engine gives way to the next. */
static GBytes *find_dump(const struct sm *sm, const XXH128_canonical_t *digest)
{
	GBytes *own = sm->config->policy->routing.table_dump;

	if (has_digest(own, digest))
		return g_bytes_ref(own);

	g_autoptr(GBytes) recorded = ledger_copy(sm->ledger, LEDGER_TABLE_DUMP, "", 1);

	return has_digest(recorded, digest) ? g_steal_pointer(&recorded) : NULL;
}

const struct policy *sm_recorded_policy(const struct sm *sm)
{
	g_autoptr(GBytes) rest = ledger_copy(sm->ledger, LEDGER_POLICY, "", 1);
	struct policy *policy = rest ? policy_decode_begin(rest, sm->config->policy) : NULL;
	size_t size;
	const struct policy_index *index =
		ledger_get(sm->ledger, LEDGER_POLICY_INDEX, "", 1, &size);

	if (policy && index && size >= sizeof(*index) && has_digest(rest, &index->policy_digest)) {
		read_partitions(sm, policy, index->pkeys, (size - sizeof(*index)) / 2);
		if (!policy->routing.table_dump)
			policy->routing.table_dump = find_dump(sm, &index->dump_digest);
	}
	return policy_decode_end(policy);
}

const struct policy *sm_policy_in_force(const struct sm *sm)
{
	return (sm->state == SM_STANDBY ? sm_recorded_policy(sm) : NULL) ?: policy_ref(sm->policy);
}

void sm_set_policy(struct sm *sm, const struct policy *policy)
{
	const struct policy *old = sm->policy;

	sm->policy = policy_ref(policy);
	if (sm->state == SM_MASTER)
		sm_record_policy(sm);
	sm_notify(sm, reconfigured);
	policy_unref(old);
}
