/* What the SA's tests share. */
#include "client.h"

#include <arpa/inet.h>
#include <stdio.h>

struct sim *sim;
struct sim_manager *master;
struct answer answer;

void start_on(struct sim *fabric, const char *yaml)
{
	sim = fabric;
	master = sim_start(host(0), yaml);
	sim_assert_settles(sim);
}

void start(const char *shape, const char *yaml)
{
	start_on(sim_from_shape(shape, 1), yaml);
}

void start_for(enum succession succession, const char *shape)
{
	sim = sim_from_shape(shape, 1);
	master = succession == RESTART ? sim_start_with_state(host(0), "") :
					 sim_start(host(0), "priority: 5");
	if (succession == FAILOVER)
		sim_start(host(sim->hosts->len - 1), "");
	sim_assert_settles(sim);
	sim_run(sim, 5000);
}

void succeed(enum succession succession)
{
	if (succession != SAME_MASTER)
		sim_kill(master);
	if (succession == RESTART)
		sim_restart(master);
	sim_assert_settles(sim);
	master = sim_master(sim);
}

char *tenants_yaml(struct sim_port *second, const char *more_yaml)
{
	return g_strdup_printf("partitions:\n"
			       "- {name: Default, ipoib: true, members: {all: limited, 0x%" PRIx64
			       ": full, 0x%" PRIx64 ": full}}\n"
			       "- {name: a, pkey: 0x10, ipoib: true, members: {0x%" PRIx64
			       ": full, 0x%" PRIx64 ": full, 0x%" PRIx64 ": limited}}\n"
			       "- {name: b, pkey: 0x20, ipoib: true, members: {0x%" PRIx64
			       ": full, 0x%" PRIx64 ": full}}\n%s",
			       host(0)->guid, host(5)->guid, host(1)->guid, second->guid,
			       host(5)->guid, host(3)->guid, host(4)->guid, more_yaml);
}

void start_tenants(const char *more_yaml)
{
	sim = sim_from_shape("ft2:2,2,3", 1);

	char *yaml = tenants_yaml(host(2), more_yaml);

	start_on(sim, yaml);
	g_free(yaml);
}

static void finish(void)
{
	g_clear_pointer(&answer.mad, g_free);
	if (!sim)
		return;
	ck_assert_msg(!sim->violations, "%s", sim->violation);
	g_clear_pointer(&sim, sim_free);
}

struct sim_port *host(unsigned index)
{
	return sim_host(sim, index);
}

struct groups *groups(void)
{
	return master->manager->groups;
}

const struct sa_counters *counters(void)
{
	return sa_counters(master->manager->sa);
}

void encode(const struct question *question, uint8_t *mad)
{
	sim_sa_mad(mad, question->method, question->attribute, question->mask, question->record,
		   SA_DATA_SIZE);
	wire_set(mad, SA_KEY, question->key);
	wire_set(mad, MAD_MODIFIER, question->modifier);
}

/* Whatever the question, the answer must have the form that clients rely on. */
static void check_form(const uint8_t *request)
{
	unsigned method = wire_get(request, MAD_METHOD);
	size_t stride = wire_get(answer.mad, SA_STRIDE) * 8;
	bool table = !answer.status && (method == METHOD_GET_TABLE || method == METHOD_GET_MULTI);

	EQ(wire_get(answer.mad, MAD_METHOD), (method == METHOD_SET ? METHOD_GET : method) | 0x80);
	EQ(wire_get(answer.mad, SA_KEY), 0);
	EQ(wire_get(answer.mad, SA_RMPP_ACTIVE), table);
	answer.count = !table ? !answer.status : stride ? (answer.length - 56) / stride : 0;
	EQ(answer.length, table ? 56 + answer.count * stride : 256);
}

unsigned send_mad(struct sim_port *from, const uint8_t *mad)
{
	GBytes *reply = sim_call(from, 0, mad);

	g_free(answer.mad);
	answer = (struct answer){ NO_ANSWER };
	if (reply) {
		answer.mad = g_bytes_unref_to_data(reply, &answer.length);
		answer.status = wire_get(answer.mad, MAD_STATUS);
		check_form(mad);
	}
	return answer.status;
}

unsigned ask(struct sim_port *from, const struct question *question)
{
	uint8_t mad[MAD_SIZE];

	encode(question, mad);
	return send_mad(from, mad);
}

unsigned set(struct sim_port *from, struct question question)
{
	return ask(from, &question);
}

unsigned reports_to(const struct sim_port *port)
{
	return port->reports ? port->reports->len : 0;
}

struct label numbered(const char *prefix, unsigned number)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%s:%x", prefix, number);
	return label;
}

const uint8_t *record(unsigned index)
{
	ck_assert_uint_lt(index, answer.count);
	return answer.mad + SA_HEADER_SIZE + index * wire_get(answer.mad, SA_STRIDE) * 8;
}

uint64_t field(wire_field which)
{
	return wire_get(record(0), which);
}

unsigned count_of(struct sim_port *from, struct question question)
{
	question.method = METHOD_GET_TABLE;
	EQ(ask(from, &question), SA_OK);
	return answer.count;
}

void put_gid(uint8_t *gid, const struct sim_port *port)
{
	gid_set(gid, LINK_LOCAL_PREFIX, port->guid);
}

void parse_gid(uint8_t *gid, const char *text)
{
	ck_assert_int_eq(inet_pton(AF_INET6, text, gid), 1);
}

struct question path_between(const struct sim_port *source, const struct sim_port *destination)
{
	struct question question = { METHOD_GET, SA_PATH_RECORD, PATH_BY_GIDS };

	put_gid(question.record + PR_SGID, source);
	put_gid(question.record + PR_DGID, destination);
	return question;
}

struct question joining(const struct sim_port *member, const char *mgid, uint64_t mask,
			unsigned join_state)
{
	/* Q_Key, MLID, MTU, traffic class, P_Key and rate, from byte 32. */
	static const uint8_t terms[] = { 0, 0, 0x0b, 0x1b, 0, 0, 0x84, 0, 0xff, 0xff, 0x83 };
	struct question question = { METHOD_SET, SA_MCMEMBER_RECORD, mask };

	parse_gid(question.record, mgid);
	put_gid(question.record + 16, member);
	memcpy(question.record + 32, terms, sizeof(terms));
	if (mgid_is_ipoib(question.record))
		memcpy(question.record + 40, question.record + 4, 2);
	question.record[48] = join_state;
	return question;
}

unsigned join(struct sim_port *member, const char *mgid, uint64_t mask, unsigned join_state)
{
	struct question question = joining(member, mgid, mask, join_state);

	return ask(member, &question);
}

unsigned leave(struct sim_port *member, const char *mgid, unsigned join_state)
{
	struct question question = joining(member, mgid, LEAVE, join_state);

	question.method = METHOD_DELETE;
	return ask(member, &question);
}

struct group *group(const char *mgid)
{
	uint8_t bytes[GID_SIZE];

	parse_gid(bytes, mgid);
	return groups_find(groups(), bytes);
}

struct question service(const struct sim_port *port, uint64_t id, const char *name)
{
	struct question question = { METHOD_SET, SA_SERVICE_RECORD,
				     SA_BIT(SR_ID_BIT) | SA_BIT(SR_GID_BIT) | SA_BIT(SR_NAME_BIT) };

	wire_set(question.record, SR_ID, id);
	put_gid(question.record + SR_GID, port);
	g_strlcpy((char *)question.record + SR_NAME, name, SR_NAME_SIZE);
	return question;
}

struct question subscription(unsigned trap)
{
	struct question question = { METHOD_SET, SA_INFORM_INFO };

	wire_set(question.record, II_FIRST_LID, 0xffff);
	wire_set(question.record, II_GENERIC, 1);
	wire_set(question.record, II_SUBSCRIBE, 1);
	wire_set(question.record, II_TYPE, 0xffff);
	wire_set(question.record, II_TRAP, trap);
	wire_set(question.record, II_PRODUCER, 0xffffff);
	return question;
}

struct question alias(const struct sim_port *port, unsigned index, uint64_t guid)
{
	struct question question = { METHOD_SET, SA_GUID_INFO_RECORD,
				     3 | SA_BIT(GIR_GUID_BIT + index % 8) };

	wire_set(question.record, RECORD_LID, port->lid);
	wire_set(question.record, GIR_BLOCK, index / 8);
	wire_set(question.record, GIR_GUID(index % 8), guid);
	return question;
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, finish);
	add_client_tests(tests);
	add_record_tests(tests);
	add_path_tests(tests);
	add_router_tests(tests);
	add_multicast_tests(tests);
	add_registry_tests(tests);
	add_load_tests(tests);
	add_share_tests(tests);
	add_trust_model_tests(tests);
}
